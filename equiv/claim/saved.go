package claim

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/tcam"
	"github.com/parsegate/parsegate/p4/syntax"
)

// Saved is a spec or an object with all that it was read from, so that it loads the same on another machine.
type Saved struct {
	Name     string           `json:"name"`
	Data     []byte           `json:"data"`
	Includes *syntax.Includes `json:"includes,omitempty"`
	Options  LoadOptions      `json:"options"`
}

// Save gives what LoadSaved needs.
func (in *Input) Save() (*Saved, error) {
	if err := in.NeedSpecOrObject(); err != nil {
		return nil, err
	}
	return &Saved{in.Name(), bytes.Clone(in.file.data), in.file.reread.Replay, in.Options()}, nil
}

// LoadSaved reads no file. Inputs that were loaded together must be so again, since the settings of one may
// name what only the other has.
func LoadSaved(all ...*Saved) ([]*Input, error) {
	var files []*file
	var options []LoadOptions
	for _, s := range all {
		// Decoding either of these would open the files that it names.
		if rtl.Recognises(s.Name) || !object.IsELF(s.Data) && tcam.Recognises(s.Name, s.Data) {
			return nil, fmt.Errorf("the saved copy of %s is neither a spec nor an object", s.Name)
		}
		own := s.Options.clone()
		own.includes = cmp.Or(s.Includes, new(syntax.Includes))
		f, err := decode(context.Background(), s.Name, bytes.Clone(s.Data), own)
		if err != nil {
			return nil, fmt.Errorf("the saved copy of %w", err)
		}
		files, options = append(files, f), append(options, own)
	}
	return newInputs(files, options)
}
