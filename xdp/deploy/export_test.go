package deploy

// OnStep has f called after each step of a change.
func OnStep(f func(name string)) { step = f }

// MarkDirectory makes it seem that a timer watches the deployment in a directory.
var MarkDirectory = markDirectory

// WithoutTCX has deployments at TC use clsact, as on Linux 6.1, until restore is called.
func WithoutTCX() (restore func()) {
	had := hasTCX
	hasTCX = func() bool { return false }
	return func() { hasTCX = had }
}

// HasTCX reports whether deployments at TC use tcx.
func HasTCX() bool { return hasTCX() }
