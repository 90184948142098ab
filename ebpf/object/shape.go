package object

import (
	"github.com/parsegate/parsegate/internal/option"
)

// Hook is where the kernel runs a compiled parser.
type Hook int

const (
	HookXDP Hook = iota
	HookTCIngress
	HookTCEgress
)

var hookNames = []string{"xdp", "tc-ingress", "tc-egress"}

func (h Hook) String() string { return hookNames[h] }

// MarshalText gives the hook's name.
func (h Hook) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads a hook's name.
func (h *Hook) UnmarshalText(name []byte) error {
	return option.Choose(h, hookNames, name)
}

// Kind is that of the programs which run at the hook.
func (h Hook) Kind() Kind {
	if h == HookXDP {
		return XDP
	}
	return TC
}

// Shape says what calls a compiled parser. The zero value is an XDP program for frames in one buffer.
type Shape struct {
	Hook Hook `json:"hook,omitzero"`
	// Frags lets XDP's frames come in several buffers. TC's always may.
	Frags bool `json:"frags,omitempty"`
	// Function makes the parser a function for the user's own program to call.
	Function bool `json:"function,omitempty"`
}

// Scattered reports whether some of a frame may lie beyond data_end.
func (s Shape) Scattered() bool { return s.Frags || s.Hook.Kind() == TC }
