package claim

import (
	"bytes"
	"fmt"

	"github.com/parsegate/parsegate/p4/syntax"
)

// Saved is a spec or an object with all that it was read from, so that it loads the same on another machine.
type Saved struct {
	Name     string           `json:"name"`
	Data     []byte           `json:"data"`
	Includes *syntax.Includes `json:"includes,omitempty"`
	Options  LoadOptions      `json:"options"`
}

// Save gives what Saved.Load needs.
func (in *Input) Save() (*Saved, error) {
	if err := in.NeedSpecOrObject(); err != nil {
		return nil, err
	}
	return &Saved{in.Name(), bytes.Clone(in.file.data), in.file.reread.Replay, in.Options()}, nil
}

// Load reads no file.
func (s *Saved) Load() (*Input, error) {
	options := s.Options.clone()
	options.includes = s.Includes
	if s.Includes == nil {
		options.includes = new(syntax.Includes)
	}
	loaded, err := LoadBytes(s.Name, s.Data, options)
	if err != nil {
		return nil, fmt.Errorf("the saved copy of %w", err)
	}
	return loaded, loaded.NeedSpecOrObject()
}
