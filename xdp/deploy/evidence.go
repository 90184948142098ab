package deploy

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
)

// evidenceVersion is the format of evidence. The certificate within it has a version of its own.
const evidenceVersion = 1

// evidence lets a stored object be proven again without the spec's files and without a search.
type evidence struct {
	Version int `json:"version"`
	// Spec is the spec's automaton as text, and Sources are the files that it came from.
	Spec    string      `json:"spec"`
	Sources []ir.Source `json:"sources"`
	// Reference takes their place if it is an object, or if the claim has conditions, which speak of its types.
	Reference   *claim.Saved      `json:"reference,omitempty"`
	Certificate *cert.Certificate `json:"certificate"`
}

func evidenceOf(proven *check.Result) ([]byte, error) {
	reference := proven.Proof.Statement().Input(claim.Left)
	terms, err := claim.ParseTerms(proven.Certificate.Options)
	if err != nil {
		return nil, err
	}
	stored := evidence{Version: evidenceVersion, Certificate: proven.Certificate}
	if reference.IsObject() || len(terms.Assume)+len(terms.Require) > 0 {
		stored.Reference, err = reference.Save()
	} else {
		err = stored.addLowered(reference)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(stored)
}

func (e *evidence) addLowered(spec *claim.Input) error {
	lowered, err := spec.Automaton()
	if err == nil {
		e.Spec, e.Sources = lowered.Text(), lowered.Sources
	}
	return err
}

func (e *evidence) loadReference(options claim.LoadOptions) (*claim.Input, error) {
	if e.Reference == nil {
		return claim.LoadLowered(e.Spec, e.Sources, options)
	}
	inputs, err := claim.LoadSaved(e.Reference)
	if err != nil {
		return nil, err
	}
	return inputs[0], nil
}

// Reprover gives the Recheck for the evidence that Prepare makes.
func Reprover(ctx context.Context) Recheck {
	return func(objectFile, evidenceFile []byte) (*cert.Proof, error) {
		statement, certificate, err := readEvidence(objectFile, evidenceFile)
		if err != nil {
			return nil, err
		}
		found, err := check.Reprove(ctx, statement, certificate, cert.Embedded)
		if err != nil {
			return nil, err
		}
		return found.Proof, nil
	}
}

func readEvidence(objectFile, evidenceFile []byte) (*claim.Statement, *cert.Certificate, error) {
	var stored evidence
	err := json.Unmarshal(evidenceFile, &stored)
	if err != nil || stored.Version != evidenceVersion || stored.Certificate == nil {
		return nil, nil, fmt.Errorf("its proof is not in format %d", evidenceVersion)
	}
	terms, err := claim.ParseTerms(stored.Certificate.Options)
	if err != nil {
		return nil, nil, err
	}
	spec, err := stored.loadReference(terms.Left)
	if err != nil {
		return nil, nil, err
	}
	code, err := claim.LoadBytes("stored.o", objectFile, terms.Right)
	if err != nil {
		return nil, nil, err
	}
	claimed := check.Migrate(stored.Certificate, terms).ClaimOptions
	// The first edition knew no doubts, and nobody can add to the options of a stored revision.
	if stored.Certificate.Edition == 0 && !claimed.Deployed {
		claimed = claimed.Ignoring(lift.Doubts())
	}
	statement, err := claim.State(spec, code, claimed)
	return statement, stored.Certificate, err
}
