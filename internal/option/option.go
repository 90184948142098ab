// Package option names the options that messages and notes speak of. A library says
// "ClaimOptions.Assume", which a Go programmer can look up. The command puts its flag in that place.
package option

// Name is the name of an option in the Go API. It prints with %s.
type Name string

// With says the option with a value, as in "ClaimOptions.MaxFrame=64".
func (n Name) With(value string) string { return string(n) + "=" + value }

// How a spec or an object is read.
const (
	IncludeDirs Name = "LoadOptions.IncludeDirs"
	Defines     Name = "LoadOptions.Defines"
	Parser      Name = "LoadOptions.Parser"
	Set         Name = "LoadOptions.Set"
	Unspecified Name = "LoadOptions.Unspecified"
	Program     Name = "LoadOptions.Program"
	Accept      Name = "LoadOptions.Accept"
	At          Name = "LoadOptions.At"
	Record      Name = "LoadOptions.Record"
)

// How a design is read, and built.
const (
	Top        Name = "DesignOptions.Top"
	Parameters Name = "DesignOptions.Parameters"
	Ports      Name = "DesignOptions.Ports"
	Ties       Name = "DesignOptions.Ties"
	Sources    Name = "DesignOptions.Sources"
	Width      Name = "VerilogOptions.Width"
)

// What is claimed, and how it is checked.
const (
	Compare     Name = "ClaimOptions.Compare"
	Errors      Name = "ClaimOptions.Errors"
	Assume      Name = "ClaimOptions.Assume"
	Require     Name = "ClaimOptions.Require"
	Pair        Name = "ClaimOptions.Pair"
	Export      Name = "ClaimOptions.Export"
	MaxFrame    Name = "ClaimOptions.MaxFrame"
	Ignore      Name = "ClaimOptions.Ignore"
	FirstBuffer Name = "ClaimOptions.FirstBuffer"
	Solver      Name = "CheckOptions.Solver"
)

// Timeout and Memory are limits that a caller of the Go API sets through the context.
const (
	Timeout Name = "context.WithTimeout"
	Memory  Name = "watchdog.Limits.Memory"
)

// Building.
const (
	BuildExport   Name = "BuildOptions.Export"
	BuildMaxFrame Name = "BuildOptions.MaxFrame"
	Live          Name = "BuildOptions.Live"
	Target        Name = "BuildOptions.Target"
	Hook          Name = "BuildOptions.Hook"
	Frags         Name = "BuildOptions.Frags"
	Function      Name = "BuildOptions.Function"
)

// Deploying.
const (
	Reference      Name = "DeployOptions.Reference"
	DeployCompare  Name = "DeployOptions.Compare"
	DeployErrors   Name = "DeployOptions.Errors"
	DeployAssume   Name = "DeployOptions.Assume"
	DeployRequire  Name = "DeployOptions.Require"
	DeployPair     Name = "DeployOptions.Pair"
	DeployIgnore   Name = "DeployOptions.Ignore"
	DeployExport   Name = "DeployOptions.Export"
	DeployMaxFrame Name = "DeployOptions.MaxFrame"
	Enforce        Name = "DeployOptions.Enforce"
	AllowDrop      Name = "DeployOptions.AllowDrop"
	Mode           Name = "DeployOptions.Mode"
	Share          Name = "DeployOptions.Share"
	DeployFrags    Name = "DeployOptions.Frags"
	Next           Name = "DeployOptions.Next"
	Metadata       Name = "DeployOptions.Metadata"
	SampleEvery    Name = "DeployOptions.SampleEvery"
	CountBy        Name = "DeployOptions.CountBy"
	DeployLive     Name = "DeployOptions.Live"
	SetAllowDrop   Name = "SetOptions.AllowDrop"
	SetClear       Name = "SetEdit.Clear"
	SetAdd         Name = "SetEdit.Add"
	SetRemove      Name = "SetEdit.Remove"
	AllowLoss      Name = "deploy.Options.AllowLoss"
	StateDir       Name = "deploy.Target.StateDir"
	Metrics        Name = "metrics.Listen"
)

// Questions about a network.
const (
	InteropAssume Name = "InteropOptions.Assume"
	InteropPair   Name = "InteropOptions.Pair"
	ParserOnly    Name = "InteropOptions.ParserOnly"
	Send          Name = "InteropOptions.Send"
	Payloads      Name = "stacks.Options.Payloads"
	Entry         Name = "mpls.Arrivals.Entry"
	Routers       Name = "mpls.Arrivals.At"
	Query         Name = "mpls.Network.ParseQueries"
	QueryFile     Name = "mpls.Network.LoadQueries"
	StackParser   Name = "stacks.Ask"
	Depths        Name = "reach.Deepest"
)

// Tests and measurements.
const (
	Phase       Name = "difftest.Options.Phase"
	Families    Name = "difftest.Options.Families"
	Cases       Name = "difftest.Options.Cases"
	States      Name = "difftest.Options.Size"
	Shard       Name = "difftest.Options.Shard"
	NoKernel    Name = "difftest.Options.NoKernel"
	MessageSize Name = "history.CaptureOptions.MessageSize"
	Server      Name = "history.CaptureOptions.Server"
	Traffic     Name = "harness.Options.Traffic"
	Against     Name = "harness.KernelOptions.Against"
	Unproven    Name = "harness.KernelOptions.Unproven"
	Receive     Name = "harness.Session.Receive"
	LineGbps    Name = "harness.LinkOptions.LineGbps"
)
