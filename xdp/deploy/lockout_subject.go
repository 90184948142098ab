package deploy

import (
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
)

// vitalLink is what vital traffic can look like on a device.
type vitalLink struct {
	// MTU is the longest IP packet, and Tags the most VLAN tags.
	MTU  int `json:"mtu"`
	Tags int `json:"tags"`
	// Outbound says that the parser sees what the host sends.
	Outbound bool `json:"outbound,omitempty"`
}

func (o *PrepareOptions) link() vitalLink {
	return vitalLink{o.longestPacket(), o.mostTags(), o.Mode == TCEgress}
}

func (l vitalLink) covers(other vitalLink) bool {
	return l.MTU >= other.MTU && l.Tags >= other.Tags && l.Outbound == other.Outbound
}

// guardSubject gives the parser whose rejects the deployment drops. For an object that is its reference, if
// that is a spec and is proven to give all its verdicts.
func guardSubject(parser *check.Parser, options PrepareOptions) (*check.Parser, error) {
	if !parser.IsObject() {
		subject, _ := parser.ZeroInputs()
		return subject, nil
	}
	if options.Reference.IsObject() || parser.Options().At != "" || len(options.Assume) > 0 {
		return asJustLoaded(parser)
	}
	subject, _ := options.Reference.ZeroInputs()
	return subject, nil
}

// asJustLoaded reads an object whole, with empty maps and with its globals as deploy sets them.
func asJustLoaded(code *check.Parser) (*check.Parser, error) {
	file, err := object.Read(code.Name(), code.Object())
	if err != nil {
		return nil, err
	}
	given := code.Options()
	var options claim.LoadOptions
	options.Program, options.EmptyMaps = given.Program, true
	// A frame that is sent back or elsewhere is lost to this host, unless the user counts that as accepting it.
	options.Accept = given.Accept
	if len(given.Accept) == 0 {
		options.Accept = []string{"pass"}
	}
	for _, global := range file.Globals {
		isSet := func(assignment string) bool { return strings.HasPrefix(assignment, global.Name+"=") }
		if at := slices.IndexFunc(given.Set, isSet); at >= 0 {
			options.Set = append(options.Set, given.Set[at])
		} else if global.Settable && object.IsReadOnly(global.Section) {
			options.Set = append(options.Set, global.Name+"=default")
		}
	}
	return check.LoadBytes(code.Name(), code.Object(), options)
}
