package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/option"
)

func (p *preparation) describe(ctx context.Context) (*check.Result, error) {
	proven := p.Result
	code, err := object.Read(p.parser.Name(), proven.Proof.Object())
	if err != nil {
		return nil, err
	}
	terms, err := claim.ParseTerms(proven.Statement.Terms())
	if err != nil {
		return nil, err
	}
	c := &Candidate{Proof: proven.Proof, Description: Description{
		Source:      p.parser.Name(),
		Mode:        p.Mode,
		MaxFrame:    terms.MaxFrame,
		Share:       p.Share,
		Compared:    proven.Compared,
		NotCompared: proven.NotCompared,
		Notes:       slices.Clone(proven.Notes),
	}}
	if terms.Deployed {
		c.Variant = proven.Statement.Input(claim.Right).Variant()
	}
	if program, err := code.Program(terms.Right.Program); err == nil {
		c.Fragments, c.FirstBuffer = program.Fragments, provenFirstBuffer(proven.Statement, terms)
	}
	c.Sets, c.MayDropSSH = code.LiveSets(), allowsDroppingSSH(p.AllowDrop)
	// Only such a claim says what a list means, and that each packet sees one.
	isOfWholeSpec := !proven.Statement.Input(claim.Left).IsObject() && terms.Right.At == "" && len(terms.Assume) == 0
	if c.Sets != nil && !isOfWholeSpec {
		return nil, fmt.Errorf("%s has live sets, so it is deployed only against a P4 spec, and without %s or %s",
			c.Source, option.At, option.Assume)
	}
	if p.Reference != nil {
		c.Reference = p.Reference.Name()
	}
	if p.Gate != nil {
		compared := strings.Join(p.Gate.Compared, "; ")
		c.Notes = append(c.Notes, fmt.Sprintf("%s equals %s in: %s", c.Source, c.Reference, compared))
	}
	if p.Next != nil {
		c.Next, c.NextSource = p.Next.Object(), p.Next.Name()
	}
	c.VLANTags = tagsThatMatter(ctx, proven.Proof, p.checkOptions(claim.ClaimOptions{}))
	if err := limitOf(ctx); err != nil {
		return nil, err
	}
	c.Evidence, err = evidenceOf(proven)
	if err != nil {
		return nil, err
	}
	c.Fingerprint, err = p.fingerprint(code)
	if err != nil {
		return nil, err
	}
	if p.ledger != nil && p.ledger.IsClosed && p.ledger.Searches > 0 {
		p.Notes = append(p.Notes, "the bundle lacks a proof that this host or this release needs, so it was found here")
	}
	p.candidate = c
	return nil, nil
}

// fingerprint covers the code, the contents of every spec and the terms of the proof. A compiled
// object also holds the names of its sources, which depend on how they were typed.
func (p *preparation) fingerprint(code *object.Object) (string, error) {
	var parts struct {
		Specs [][]string
		Terms json.RawMessage
		Build *object.Build
		Code  []string
	}
	parts.Specs = [][]string{p.Certificate.Inputs[claim.Left]}
	parts.Terms, parts.Build = p.Certificate.Options, code.Build
	if p.Gate != nil {
		parts.Specs = append(parts.Specs, p.Gate.Certificate.Inputs[claim.Left])
	}
	if p.parser.IsObject() {
		parts.Code = p.Certificate.Inputs[claim.Right]
	} else if program, err := code.PacketProgram(""); err == nil {
		for _, ins := range program.Instructions {
			text := fmt.Sprint(uint16(ins.OpCode), ins.Dst, ins.Src, ins.Offset, ins.Constant, ins.Reference())
			parts.Code = append(parts.Code, text)
		}
	}
	data, err := json.Marshal(parts)
	return digest(data), err
}
