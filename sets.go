package parsegate

import "github.com/parsegate/parsegate/xdp/deploy"

type (
	// SetEdit is a change to the list of a live set: a file that replaces it, and entries to remove and add.
	SetEdit = deploy.SetEdit
	// SetOptions adjust ChangeSet. The zero value changes the list for good.
	SetOptions = deploy.SetOptions
	// SSHError refuses a list that would drop SSH connections which the host has now.
	SSHError = deploy.SSHError
)

// ChangeSet changes the list of a value set that DeployOptions.Live named. It needs no proof. Each packet
// sees the old list or the new, and after an error the list is as it was.
func ChangeSet(target deploy.Target, name string, edit SetEdit, options SetOptions) (*deploy.Change, error) {
	return target.ChangeSet(name, edit, options)
}

// ChangeSetAll is ChangeSet for all of several devices, or for none.
func ChangeSetAll(group deploy.Group, name string, edit SetEdit, options SetOptions) ([]*deploy.Change, error) {
	return group.ChangeSet(name, edit, options)
}

// ListSet gives the entries of a live set, as ChangeSet takes them.
func ListSet(target deploy.Target, name string) ([]string, error) { return target.ListSet(name) }
