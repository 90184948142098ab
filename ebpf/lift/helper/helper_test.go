package helper

import (
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/features"

	"github.com/parsegate/parsegate/internal/testenv"
)

var programTypes = map[Callers]ebpf.ProgramType{XDP: ebpf.XDP, TC: ebpf.SchedCLS}

func TestEntriesAreWellFormed(t *testing.T) {
	for i := range All() {
		f := &All()[i]
		letters := strings.ReplaceAll(strings.TrimPrefix(f.Name, "bpf_"), "_", "")
		if !f.IsKfunc() && !strings.EqualFold("Fn"+letters, f.Number.String()) {
			t.Errorf("%s has the number of %v", f.Name, f.Number)
		}
		for caller := range programTypes {
			got := ByNumber(f.Number, caller)
			if f.IsKfunc() {
				got = Kfunc(f.Name, caller)
			}
			if (got == f) != (f.Callers&caller != 0) {
				t.Errorf("%s for caller %d finds %+v", f.Name, caller, got)
			}
		}
		has := func(kind ArgKind) bool {
			return slices.ContainsFunc(f.Args, func(a Arg) bool { return a.Kind == kind })
		}
		state := f.Reads | f.Writes
		for rule, broken := range map[string]bool{
			"has over five arguments":      len(f.Args) > 5,
			"calls back but is no Special": has(Callback) && !has(Field) && f.Nature != Special,
			"needs a map":                  (has(MapKey) || has(MapValue) || state&MapContents != 0) && !has(Map),
			"needs a dynptr":               state&Referent != 0 && !has(Dynptr),
			"needs the context":            (state&wholeSKB != 0 || f.MovesPacket) && !has(Context),
		} {
			if broken {
				t.Errorf("%s %s", f.Name, rule)
			}
		}
		for j, arg := range f.Args {
			if arg.Kind == Memory && arg.Size == 0 && (j+1 == len(f.Args) || f.Args[j+1].Kind != Scalar) {
				t.Errorf("argument %d of %s has no size", j, f.Name)
			}
		}
		for _, name := range slices.Concat(f.ReadsFields, f.WritesFields) {
			if !slices.Contains(everyField, name) {
				t.Errorf("%s names the field %s", f.Name, name)
			}
		}
	}
}

func TestEveryHelperOfThisKernelIsListed(t *testing.T) {
	testenv.NeedKernel(t)
	// Linux has frozen the list of helpers here.
	for number := asm.FnMapLookupElem; number <= asm.FnCgrpStorageDelete; number++ {
		for caller, programType := range programTypes {
			if features.HaveProgramHelper(programType, number) == nil && ByNumber(number, caller) == nil {
				t.Errorf("%v programs may call %v", programType, number)
			}
		}
	}
}

// implementations names the functions behind the helpers whose names do not follow from their own.
var implementations = map[Callers]map[string]string{
	XDP: {
		"bpf_perf_event_output": "bpf_xdp_event_output", "bpf_get_cgroup_classid": "bpf_get_cgroup_classid_curr",
	},
	TC: {
		"bpf_perf_event_output": "bpf_skb_event_output", "bpf_sk_lookup_tcp": "bpf_tc_sk_lookup_tcp",
		"bpf_sk_lookup_udp": "bpf_tc_sk_lookup_udp", "bpf_skc_lookup_tcp": "bpf_tc_skc_lookup_tcp",
	},
}

// prototypeOf is nil if the kernel has none. Its macro BPF_CALL leaves a typedef for each helper.
func prototypeOf(kernel *btf.Spec, f *Function, caller Callers) *btf.FuncProto {
	var function *btf.Func
	if f.IsKfunc() {
		if kernel.TypeByName(f.Name, &function) != nil {
			return nil
		}
		return function.Type.(*btf.FuncProto)
	}
	variant := strings.Replace(f.Name, "bpf_", map[Callers]string{XDP: "bpf_xdp_", TC: "bpf_skb_"}[caller], 1)
	for _, name := range []string{implementations[caller][f.Name], variant, f.Name} {
		var typedef *btf.Typedef
		if kernel.TypeByName("btf_"+name, &typedef) == nil {
			return typedef.Type.(*btf.Pointer).Target.(*btf.FuncProto)
		}
	}
	return nil
}

func TestEntriesCoverTheKernelsPrototypes(t *testing.T) {
	kernel, err := btf.LoadKernelSpec()
	if err != nil {
		testenv.Missing(t, "kernel BTF")
	}
	compared := 0
	for _, f := range All() {
		for caller := range programTypes {
			prototype := prototypeOf(kernel, &f, caller)
			if f.Callers&caller == 0 || prototype == nil {
				continue
			}
			compared++
			for _, fault := range faults(&f, prototype) {
				t.Errorf("%s: %s", f.Name, fault)
			}
		}
	}
	if compared < len(All())/2 {
		t.Errorf("only %d prototypes were compared", compared)
	}
}

func faults(f *Function, prototype *btf.FuncProto) (faults []string) {
	if len(prototype.Params) != len(f.Args) {
		return []string{"the number of arguments is wrong"}
	}
	for i, parameter := range prototype.Params {
		size, _ := btf.Sizeof(parameter.Type)
		pointer, isPointer := btf.As[*btf.Pointer](parameter.Type)
		switch arg := f.Args[i]; {
		case arg.Kind == Unused, arg.Kind == Address:
		case (arg.Kind == Scalar || arg.Kind == LocalType) == isPointer:
			faults = append(faults, "a number is taken for a pointer, or the reverse: "+parameter.Name)
		case arg.Kind == Scalar && arg.Bits < 8*size:
			faults = append(faults, "the kernel reads more bits of "+parameter.Name)
		case arg.Size > 0:
			if whole, err := btf.Sizeof(pointer.Target); err == nil && whole != arg.Size {
				faults = append(faults, "the memory has another size: "+parameter.Name)
			}
		}
	}
	// To the kernel every helper returns a u64.
	if !f.IsKfunc() {
		return faults
	}
	_, isVoid := prototype.Return.(*btf.Void)
	_, isPointer := btf.As[*btf.Pointer](prototype.Return)
	if isVoid != (f.Result.Kind == Void) || isPointer != (f.Result.Kind >= ValuePointer) {
		faults = append(faults, "the result is of another kind")
	}
	return faults
}
