package rtl

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
)

// Yosys splits some arrays into single signals, and copies each variable index into an address of just the bits that
// the array needs. Where Verilog would read x or drop a write, the circuit then takes another element. The lost bits
// show only in the front end's listing of the source, so that is where each index must be seen to fit.
var (
	splitAddress = regexp.MustCompile(`\$mem2reg_(?:rd|wr)\$\\(\S+?)\$([^$\s]*):(\d+)\$\d+_ADDR`)
	declaration  = regexp.MustCompile(
		`^\s*(?:(?:input|output|wire|reg) )+(signed )?(?:\[(\d+):(\d+)] )?\\?(\S+) ?;`)
	addressCopy = regexp.MustCompile(`^\s*(?:assign )?\\(\S+_ADDR) +<?= (.*);`)
	plainIndex  = regexp.MustCompile(`^(?:(\w+)|\\(\S+) )(?:\[(\d+)(?::(\d+))?])?$`)
)

// refuseCutIndices refuses a design in which the index of a split array may be wider than its address.
func refuseCutIndices(ctx context.Context, w *Workshop, text Text) error {
	processes, err := w.Read("processes.il")
	if err != nil || !strings.Contains(processes, "$mem2reg_") {
		return err
	}
	// Addresses are numbered anew in each run, so one run must give both the listing and those that are in use.
	if err := runYosys(ctx, w, text, "-dump_vlog2", "tee -q -o processes.il dump p:*\n"); err != nil {
		return err
	}
	processes, err = w.Read("processes.il")
	if err != nil {
		return err
	}
	listing, err := w.Read(yosysLog)
	if err != nil {
		return err
	}
	fits := indicesThatFit(listing)
	for _, address := range splitAddress.FindAllStringSubmatch(processes, -1) {
		if !fits[address[0]] {
			line, _ := strconv.Atoi(address[3])
			return diag.Limitf(diag.Pos{File: w.Reword(address[2]), Line: line},
				"%s: Yosys may cut bits off this index, which is not modelled; index the array by an unsigned signal, "+
					"or a slice of one, with no more bits than the array needs", address[1])
		}
	}
	return nil
}

// indicesThatFit says of each address whether all that is copied to it is an unsigned signal or slice of no more bits.
func indicesThatFit(listing string) map[string]bool {
	fits := map[string]bool{}
	// widths has the unsigned signals of the current module, whose declarations come before its code.
	widths := map[string]int{}
	for line := range strings.Lines(listing) {
		if strings.HasPrefix(strings.TrimSpace(line), "module ") {
			clear(widths)
		}
		if found := declaration.FindStringSubmatch(line); found != nil && found[1] == "" {
			widths[found[4]] = rangeWidth(found[2], found[3])
		}
		copied := addressCopy.FindStringSubmatch(line)
		if copied == nil {
			continue
		}
		address := copied[1]
		width, isPlain := indexWidth(copied[2], widths)
		fitSoFar, isSeen := fits[address]
		fits[address] = (fitSoFar || !isSeen) && isPlain && width <= widths[address]
	}
	return fits
}

func indexWidth(index string, widths map[string]int) (width int, isPlain bool) {
	found := plainIndex.FindStringSubmatch(index)
	switch {
	case found == nil:
		return 0, false
	case found[3] != "":
		return rangeWidth(found[3], found[4]), true
	}
	width, isPlain = widths[found[1]+found[2]]
	return width, isPlain
}

// rangeWidth counts the bits of [left:right]. With no right bound there is one.
func rangeWidth(left, right string) int {
	if right == "" {
		return 1
	}
	x, _ := strconv.Atoi(left)
	y, _ := strconv.Atoi(right)
	return max(x, y) - min(x, y) + 1
}
