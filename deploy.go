package parsegate

import (
	"context"

	"github.com/parsegate/parsegate/xdp/deploy"
)

type (
	// DeployOptions say what to put on a device. The zero value observes, in native mode.
	DeployOptions = deploy.PrepareOptions
	// Deployment is a parser that is proven and ready for any number of devices, or the reason why not.
	Deployment = deploy.Deployment
	// Lockout is a well-formed packet, of a kind that keeps a machine reachable, that a parser drops.
	Lockout = deploy.Lockout
)

// DefaultSampleEvery is how many rejects go by for each that is sampled, unless DeployOptions say otherwise.
const DefaultSampleEvery = deploy.DefaultSampleEvery

// VitalKinds names the kinds of traffic that an enforcing parser may drop only with leave.
func VitalKinds() []string { return deploy.VitalKinds() }

// Prepare does all of a deployment that needs neither a device nor privilege. It compiles a spec to
// the variant that the options ask for and proves the bytes, or it proves an object against its
// reference. If the parser is to enforce, it then looks for vital traffic that would be dropped.
func Prepare(ctx context.Context, parser *Parser, options DeployOptions) (*Deployment, error) {
	return deploy.Prepare(ctx, parser, options)
}

// Bundle is Prepare for hosts that are not at hand. If the outcome is Holds, file has the sources, the
// objects, the certificates and the options.
func Bundle(ctx context.Context, parser *Parser, options DeployOptions) (d *Deployment, file []byte, err error) {
	return deploy.Bundle(ctx, parser, options)
}

// OpenBundle gives the parser and the options of such a file, for one call of Deploy, DeployAll or Prepare.
// That then re-checks the bundle's certificates in place of searching.
func OpenBundle(file []byte) (*Parser, DeployOptions, error) { return deploy.OpenBundle(file) }

// Deploy proves a parser and then attaches it to a device of the calling thread's network
// namespace, or swaps it for the one there. Unless the outcome is Holds, the change is nil.
func Deploy(
	ctx context.Context, parser *Parser, target deploy.Target, options DeployOptions, how deploy.Options,
) (*Deployment, *deploy.Change, error) {
	return deploy.Deploy(ctx, parser, target, options, how)
}

// DeployAll is Deploy for all of several devices, or for none.
func DeployAll(
	ctx context.Context, parser *Parser, group deploy.Group, options DeployOptions, how deploy.Options,
) (*Deployment, []*deploy.Change, error) {
	return group.Deploy(ctx, parser, options, how)
}

// Rollback swaps the target's parser for the one before it. It needs none of the user's files.
func Rollback(ctx context.Context, target deploy.Target) (*deploy.Change, error) {
	return target.Rollback(deploy.Reprover(ctx))
}

// RollbackAll is Rollback for all of several devices, or for none.
func RollbackAll(ctx context.Context, group deploy.Group) ([]*deploy.Change, error) {
	return group.Rollback(deploy.Reprover(ctx))
}

// Restore attaches the target's stored parser if it is not attached, as after a boot.
func Restore(ctx context.Context, target deploy.Target) (*deploy.Change, error) {
	return target.Restore(deploy.Reprover(ctx))
}

// RestoreAll is Restore for all of several devices, or for none.
func RestoreAll(ctx context.Context, group deploy.Group) ([]*deploy.Change, error) {
	return group.Restore(deploy.Reprover(ctx))
}

// Guard waits for the target's parser to be confirmed, and rolls it back if it is not in time.
func Guard(ctx context.Context, target deploy.Target) (*deploy.Change, error) {
	return target.Guard(ctx, deploy.Reprover(ctx))
}
