package deploy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/shell"
)

// What a change can take from a deployment, as Options.AllowLoss names it.
const (
	LoseEnforcing = "enforce"
	LoseNext      = "next"
	LoseMetadata  = "metadata"
	// LoseMap, LoseGlobal and LoseSet go before a name.
	LoseMap    = "map:"
	LoseGlobal = "global:"
	LoseSet    = "set:"
)

func checkLosses(allowed []string) error {
	for _, what := range allowed {
		kind, name, _ := strings.Cut(what, ":")
		named := name != "" && slices.Contains([]string{LoseMap, LoseGlobal, LoseSet}, kind+":")
		if !named && !slices.Contains([]string{LoseEnforcing, LoseNext, LoseMetadata}, what) {
			return fmt.Errorf("%s: the kinds are %s, %s, %s, %sNAME, %sNAME and %sNAME",
				option.AllowLoss.With(what), LoseEnforcing, LoseNext, LoseMetadata, LoseMap, LoseGlobal, LoseSet)
		}
	}
	return nil
}

// Loss is one way in which a change would weaken a deployment.
type Loss struct {
	// What allows it, in Options.AllowLoss.
	What string
	Why  string
}

// WeakerError refuses a change that would take from a deployment what nobody asked it to.
type WeakerError struct {
	Device string
	Losses []Loss
}

func (e *WeakerError) Error() string {
	var text strings.Builder
	var whats []string
	fmt.Fprintf(&text, "refused: this would weaken the deployment on %s\n", e.Device)
	for _, loss := range e.Losses {
		fmt.Fprintf(&text, "  %s\n", loss.Why)
		if !slices.Contains(whats, loss.What) {
			whats = append(whats, loss.What)
		}
	}
	fmt.Fprintf(&text, "if that is meant, add: %s", option.AllowLoss.With(shell.Quote(strings.Join(whats, ","))))
	return text.String()
}

// lose notes a loss. The way back is never refused, so there it is only told.
func (h *heir) lose(what, format string, args ...any) {
	why := fmt.Sprintf(format, args...)
	switch {
	case h.wayBack:
		h.warn(why)
	case !slices.Contains(h.transaction.AllowLoss, what):
		h.losses = append(h.losses, Loss{what, why})
	}
}

// compareSettings looks for what the options of a new deployment leave out.
func (h *heir) compareSettings() {
	old, fresh := h.Current, h.next.Current
	if h.wayBack || old == nil && h.link == nil {
		return
	}
	if old == nil {
		// The state is lost, so the pins must tell what they can.
		if !fresh.Enforces() {
			h.lose(LoseEnforcing, "the attached parser may be enforcing; %s keeps that", option.Enforce)
		}
		if exists(filepath.Join(h.currentMaps(), nextMapsDir)) && !fresh.hasSlot() {
			h.lose(LoseNext, "packets would no longer reach the next program; %s keeps one", option.Next)
		}
		return
	}
	if old.Enforces() && !fresh.Enforces() {
		h.lose(LoseEnforcing, "rejected packets would no longer be dropped; %s keeps that", option.Enforce)
	}
	if old.Next != "" && !fresh.hasSlot() {
		keep := option.Next.With(shell.Quote(h.fileOfNext(old)))
		h.lose(LoseNext, "packets would no longer reach the next program; %s keeps it", keep)
	}
	// An empty slot in place of the stored program is asked for, but not in place of somebody else's.
	if old.Next != "" && fresh.hasSlot() && fresh.Next == "" && !slices.Contains([]uint32{0, old.NextID}, h.nextID()) {
		h.lose(LoseNext, "the program that was put in the slot in place of %s cannot stay", old.NextSource)
	}
	switch {
	case !old.hasMetadata():
	case !fresh.hasMetadata():
		h.lose(LoseMetadata, "packets would no longer carry the record; %s keeps that", option.Metadata)
	case !h.keepsRecord(old):
		h.lose(LoseMetadata, "the record changes, and whatever reads it from the metadata would misread it")
	}
}

// fileOfNext gives the name that the user knows, unless that no longer leads to the same object from here.
func (h *heir) fileOfNext(r *Revision) string {
	data, err := readFile(r.NextSource)
	if err == nil && digest(data) == r.Next {
		return r.NextSource
	}
	return filepath.Join(h.store.dir, r.Next+".o")
}

func (h *heir) keepsRecord(old *Revision) bool {
	stored, err := h.store.get(old)
	if err != nil {
		return old.Object == h.next.Current.Object
	}
	return recordLayout(stored.object).equal(recordLayout(h.contents.object))
}

// recordLayout is empty if the object has no record.
func recordLayout(objectFile []byte) layout {
	spec, err := object.Collection(objectFile)
	if err != nil || spec.Maps[object.RecordMap] == nil {
		return layout{}
	}
	return shapeOf(spec.Maps[object.RecordMap]).Value
}

func (d *Description) hasSlot() bool     { return d.Variant != nil && d.Variant.Next }
func (d *Description) hasMetadata() bool { return d.Variant != nil && d.Variant.Metadata }
