package xdp

import (
	"errors"

	"github.com/cilium/ebpf/link"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/hw"
)

// Attachment is a program on a device. It lasts until Close, or until the process ends.
type Attachment struct {
	program *Program
	link    link.Link
}

// Attach loads the bytes that were proven and attaches them in native mode to a device in the
// calling thread's network namespace. It never replaces a program that is already there.
func Attach(proof *cert.Proof, device string) (*Attachment, error) {
	if proof == nil || proof.Object() == nil {
		return nil, errors.New("only a proof about an object can be attached")
	}
	return attach(proof.Object(), device)
}

func attach(object []byte, device string) (*Attachment, error) {
	// A proof does not say which of several programs it is about.
	if spec, err := readCollection(object); err == nil && len(spec.Programs) > 1 {
		return nil, errors.New("only an object with a single program can be attached")
	}
	nic, err := hw.Find(device)
	if err != nil {
		return nil, err
	}
	program, err := Load(object, Options{})
	if err != nil {
		return nil, err
	}
	attached, err := Link(nic.Index, link.XDPDriverMode, program.handle)
	if err != nil {
		return nil, errors.Join(Refusal("attach to "+nic.Described(), nic, link.XDPDriverMode, err), program.Close())
	}
	return &Attachment{program: program, link: attached}, nil
}

// Program is what is attached, with its maps. It stays owned by a.
func (a *Attachment) Program() *Program { return a.program }

// Close detaches the program.
func (a *Attachment) Close() error { return errors.Join(a.link.Close(), a.program.Close()) }
