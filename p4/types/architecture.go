package types

import (
	"github.com/parsegate/parsegate/internal/diag"
)

// v1model as BMv2's simple_switch defines it.
const (
	v1Metadata = "standard_metadata_t"
	v1DropPort = 511
	// The places of ingress and egress among the controls of V1Switch, and their number.
	v1Ingress, v1Egress, v1Controls = 1, 2, 5
	// Values of instance_type.
	v1IngressClone, v1Replica = 1, 5
)

var v1StartsAtZero = []string{"egress_spec", "egress_port", "instance_type", "mcast_grp", "egress_rid", "parser_error"}

// The metadata through which other architectures drop and clone packets.
const (
	psaIngressOutput = "psa_ingress_output_metadata_t"
	psaEgressOutput  = "psa_egress_output_metadata_t"
	xdpOutput        = "xdp_output"
	ubpfMetadata     = "standard_metadata"
)

// metadata returns the shared value whose type has this name. Its ref is nil if there is none.
func (c *checker) metadata(typeName string) value {
	for _, v := range c.pipeline.shared {
		if v.typ.Name == typeName && isMetadata(v.typ) {
			return v
		}
	}
	return value{}
}

func (c *checker) field(v value, name string) value { return c.part(v, fieldIndex(v.pos, v.typ, name)) }

func (c *checker) setField(pos diag.Pos, v value, name string, number int) {
	dst := c.field(v, name)
	c.emitAssign(pos, dst.ref, small(pos, dst.typ, number))
}

func (c *checker) fieldIs(pos diag.Pos, v value, name string, number int) Expr {
	field := c.field(v, name)
	return binary(pos, Eq, field.ref, small(pos, field.typ, number))
}

// startMetadata gives the fields of v the start values that its architecture promises.
func (c *checker) startMetadata(v value) {
	if !isMetadata(v.typ) {
		return
	}
	if isXSAMetadata(v.typ) {
		c.setField(v.pos, v, "drop", 0)
		c.setField(v.pos, v, "parser_error", 0)
		return
	}
	switch pos := v.pos; v.typ.Name {
	case v1Metadata:
		for _, name := range v1StartsAtZero {
			c.setField(pos, v, name, 0)
		}
		c.emitAssign(pos, c.field(v, "packet_length").ref, &PacketLength{node{bit32, pos}})
	case psaIngressOutput:
		c.setField(pos, v, "drop", 1)
		c.setField(pos, v, "clone", 0)
		c.setField(pos, v, "resubmit", 0)
	case psaEgressOutput:
		c.setField(pos, v, "drop", 0)
		c.setField(pos, v, "clone", 0)
	}
}

// afterControl does what the architecture does after the control at index, and returns the
// condition that the packet is dropped there, or nil.
func (c *checker) afterControl(pos diag.Pos, index int) Expr {
	line := c.pipeline
	if standard := c.metadata(v1Metadata); standard.ref != nil && len(line.controls) == v1Controls {
		switch index {
		case v1Ingress:
			return c.replicate(pos, standard)
		case v1Egress:
			return c.fieldIs(pos, standard, "egress_spec", v1DropPort)
		}
	}
	if standard := c.metadata(v1Metadata); standard.ref != nil && isXSAMetadata(standard.typ) && index == 0 {
		return c.fieldIs(pos, standard, "drop", 1) // on the way from match-action to the deparser
	}
	if index != len(line.controls)-1 {
		return nil
	}
	for _, name := range []string{psaIngressOutput, psaEgressOutput} {
		if out := c.metadata(name); out.ref != nil {
			c.when(c.field(out, "clone").ref, func() { c.mayRepeat(pos, "a clone") })
			if name == psaIngressOutput {
				c.when(c.field(out, "resubmit").ref, func() { c.mayRepeat(pos, "a resubmitted packet") })
			}
			return c.field(out, "drop").ref
		}
	}
	var drops []Expr
	for _, name := range []string{xdpOutput, ubpfMetadata} {
		if out := c.metadata(name); out.ref != nil { // both number their actions from abort and drop
			action := c.once(c.field(out, "output_action").ref)
			drops = append(drops, binary(pos, Le, action, small(pos, action.Type(), 1)))
		}
	}
	if line.dropped != nil {
		drops = append(drops, line.dropped)
	}
	return combine(drops, nil, either)
}

// setFlag assigns to a flag that is made at its first use and starts false.
func (c *checker) setFlag(pos diag.Pos, flag *Ref, to bool) {
	if *flag == nil {
		*flag = c.variable(pos, "$flag", boolType).ref
		c.startup = append(c.startup, &Assign{at{pos}, *flag, truth(pos, false)})
	}
	c.emitAssign(pos, *flag, truth(pos, to))
}

// mayRepeat leaves a second packet unexplored, and goes on with this one.
func (c *checker) mayRepeat(pos diag.Pos, what string) {
	c.when(c.input(pos, "$repeated", boolType).ref, func() { c.unsupported(pos, voidType, what+" is not modelled") })
}

// replicate is v1model's step from ingress to egress. Of the packets that may come of it, an input
// chooses the one to follow.
func (c *checker) replicate(pos diag.Pos, standard value) (dropped Expr) {
	line := c.pipeline
	isUnicast := c.fieldIs(pos, standard, "mcast_grp", 0)
	dropped = c.once(both(isUnicast, c.fieldIs(pos, standard, "egress_spec", v1DropPort)))
	port := c.field(standard, "egress_port")
	c.emitIf(pos, isUnicast,
		c.capture(func() { c.write(port, c.field(standard, "egress_spec")) }),
		c.capture(func() {
			c.makeUnknown(port, "multicast.egress_port")
			c.makeUnknown(c.field(standard, "egress_rid"), "multicast.egress_rid")
			c.setField(pos, standard, "instance_type", v1Replica)
		}))
	if line.cloned != nil {
		c.when(both(line.cloned, c.input(pos, "clone", boolType).ref), func() {
			c.restoreParsed(pos)
			c.passError(standard)
			if line.truncated != nil {
				c.setFlag(pos, &line.truncated, false)
			}
			c.makeUnknown(port, "clone.egress_port")
			c.makeUnknown(c.field(standard, "egress_rid"), "clone.egress_rid")
			c.setField(pos, standard, "instance_type", v1IngressClone)
			c.emitAssign(pos, dropped.(Ref), truth(pos, false))
		})
	}
	c.setField(pos, standard, "egress_spec", 0)
	return dropped
}

// restoreParsed undoes ingress. If the clone keeps some metadata, it may keep any.
func (c *checker) restoreParsed(pos diag.Pos) {
	var restore func(dst, src value)
	restore = func(dst, src value) {
		if dst.typ.Kind == Struct {
			for i := range dst.typ.arity() {
				restore(c.part(dst, i), c.part(src, i))
			}
		} else if dst.ref != nil {
			keeps := c.input(pos, "clone.keeps."+sourcePath(dst.ref), boolType).ref
			c.when(not(keeps), func() { c.transfer(dst, src) })
		}
	}
	for i, parsed := range c.pipeline.parsed {
		if working := c.pipeline.shared[i]; i > 0 && c.pipeline.keepsMetadata {
			restore(working, parsed)
		} else {
			c.write(working, parsed)
		}
	}
}

// standardArguments is how many arguments of an extern are looked at.
var standardArguments = map[string]int{
	"update_checksum":              3,
	"update_checksum_with_payload": 3,
	"clone":                        1,
	"clone3":                       3,
	"clone_preserving_field_list":  3,
	"truncate":                     1,
}

// architectureExtern reports whether call is of a standard extern that decides what is sent, and writes it out.
func (c *checker) architectureExtern(call invocation) bool {
	line, pos := c.pipeline, call.pos
	standard := c.metadata(v1Metadata)
	if len(call.args) < standardArguments[call.name] {
		return false
	}
	switch call.name {
	case "mark_to_drop":
		if len(call.args) == 1 {
			standard = call.args[0]
		}
		if standard.ref == nil { // uBPF
			c.setFlag(pos, &line.dropped, true)
			break
		}
		c.effects++
		c.setField(pos, standard, "egress_spec", v1DropPort)
		c.setField(pos, standard, "mcast_grp", 0)
	case "verify_checksum", "verify_checksum_with_payload":
		// checksum_error is unknown already.
	case "update_checksum", "update_checksum_with_payload":
		c.when(c.read(c.convert(call.args[0], boolType)), func() { c.makeUnknown(call.args[2], call.name+"()") })
	case "clone", "clone3", "clone_preserving_field_list":
		if !isMember(call.args[0], "I2E") {
			c.mayRepeat(pos, "a clone that runs egress again")
			break
		}
		line.keepsMetadata = line.keepsMetadata || call.name != "clone" && !call.args[2].typ.isEmpty()
		c.setFlag(pos, &line.cloned, true)
	case "drop_packet", "send_to_port", "mark_to_pass":
		c.setFlag(pos, &line.dropped, call.name == "drop_packet")
	case "resubmit", "resubmit_preserving_field_list", "recirculate", "recirculate_preserving_field_list", "mirror_packet":
		c.mayRepeat(pos, "the packet that "+call.name+" makes")
	case "truncate":
		if line.longest == nil {
			line.longest = c.variable(pos, "$longest", bit32).ref
			c.setFlag(pos, &line.truncated, true)
			line.Truncated, line.Longest = rootOf(line.truncated).Name, rootOf(line.longest).Name
			line.Params = append(line.Params, Param{rootOf(line.truncated), Out}, Param{rootOf(line.longest), Out})
		}
		c.setFlag(pos, &line.truncated, true)
		c.emitAssign(pos, line.longest, c.read(c.convert(call.args[0], bit32)))
	default:
		return false
	}
	return true
}
