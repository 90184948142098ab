package cert

import (
	"errors"
	"fmt"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/diag"
)

// Join proves a statement about two objects from a proof of each of its parts, in their order. It gives
// nil if a proof is missing, or if the parts are not all there is to it.
func Join(statement *claim.Statement, proofs []*Proof) *Proof {
	whole := statement.Whole()
	if whole == nil || whole.Objection() != nil || len(proofs) != len(whole.Parts) || len(proofs) == 0 {
		return nil
	}
	var tally Tally
	for i, part := range whole.Parts {
		stated, err := part.State()
		if err != nil || !proofs[i].Proves(stated) {
			return nil
		}
		tally = tally.Plus(proofs[i].tally)
	}
	return &Proof{statement: statement, tally: tally}
}

// Bundle gives the certificate of a statement about two objects, from those of its parts.
func Bundle(parts []*Certificate) *Certificate {
	return &Certificate{
		Version: Version, Edition: Edition, Inputs: parts[0].Inputs, Options: parts[0].Options, Parts: parts,
	}
}

// verifyWhole is Verify for a statement about two objects. verifyPart is Verify for a part.
func verifyWhole(
	statement *claim.Statement, certificate *Certificate, verifyPart func(*claim.Statement, *Certificate) (*Proof, error),
) (*Proof, error) {
	var digests [2][]string
	var names [2]string
	for side := range digests {
		input := statement.Input(claim.Side(side))
		digests[side], names[side] = []string{digest(input.Object())}, input.Name()
	}
	if err := checkBinding(certificate, digests, names, statement.Terms()); err != nil {
		return nil, err
	}
	whole := statement.Whole()
	objection := whole.Objection()
	if _, isGap := errors.AsType[*diag.LimitError](objection); isGap {
		return nil, objection
	}
	if objection != nil {
		return nil, refuse("%v", objection)
	}
	if len(certificate.Parts) != len(whole.Parts) {
		return nil, refuse("it has proofs for %d programs, and the objects have %d", len(certificate.Parts), len(whole.Parts))
	}
	var proofs []*Proof
	for i, part := range whole.Parts {
		stated, err := part.State()
		if err != nil {
			return nil, err
		}
		if certificate.Parts[i] == nil {
			return nil, refuse("it has no proof for %s", part.Programs[claim.Right])
		}
		proof, err := verifyPart(stated, certificate.Parts[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", part.Programs[claim.Right], err)
		}
		proofs = append(proofs, proof)
	}
	if joined := Join(statement, proofs); joined != nil {
		return joined, nil
	}
	return nil, refuse("its parts do not make up the claim")
}
