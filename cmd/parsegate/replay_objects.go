package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/report"
)

// runObjects is replay for an object in the place of the spec.
func (f *replayFlags) runObjects(ctx context.Context, c *console, first *parsegate.Parser, capturePath string) error {
	if f.object == "" {
		return fmt.Errorf("%s: this is an object, so name another to compare it with: replay A.o B.o CAPTURE", first.Name())
	}
	if name := firstGiven(f.load.cmd, append([]string{"accept", "pair", "set"}, specFlagNames...)...); name != "" {
		return fmt.Errorf("--%s applies to a P4 spec, and there is none", name)
	}
	second, err := parsegate.Load(f.object, parsegate.LoadOptions{})
	if err != nil {
		return err
	}
	var files [2]*object.Object
	for side, p := range []*parsegate.Parser{first, second} {
		if !p.IsObject() {
			return errors.New(p.Name() + ": this is no object; a spec comes first")
		}
		files[side], err = object.Read(p.Name(), p.Object())
		if err != nil {
			return err
		}
	}
	result, err := bench.ReplayObjects(ctx, files, capturePath, bench.ObjectsOptions{
		Programs: [2]string{f.program, f.program}, Ignore: f.ignore, Capture: capture.Options{Stdin: c.in, Progress: c.log},
	})
	if err != nil {
		return err
	}
	if c.json {
		c.printJSON(newObjectsJSON(result, f.ignore))
	} else {
		printObjects(c, result, files, f.ignore)
	}
	if result.Mismatches == 0 {
		return f.exitWithoutMismatch(c, &result.ReplayResult, capturePath, files[1])
	}
	if f.files.witness != "" {
		var frames [][]byte
		for _, divergence := range result.Divergences {
			frames = append(frames, divergence.Frame)
		}
		c.addCapture(f.files.witness, frames...)
	}
	if err := c.files.Commit(); err != nil {
		return err
	}
	return exitFails
}

func printObjects(c *console, r *bench.ObjectsResult, files [2]*object.Object, ignored []string) {
	printCounts(c, &r.ReplayResult)
	if len(ignored) > 0 {
		printRow(c, "ignored", "%s", strings.Join(ignored, ", "))
	}
	for _, divergence := range r.Divergences {
		c.printf("\npacket %d (%d bytes)   %s\n", divergence.Number, len(divergence.Frame), report.Settings(divergence.Frame))
		for _, contrast := range divergence.Contrasts {
			c.printf("  %s: %s in %s, %s in %s\n", contrast.What, contrast.Left, files[0].Name, contrast.Right, files[1].Name)
		}
	}
	if more := r.Mismatches - len(r.Divergences); more > 0 {
		c.printf("\nand %d more\n", more)
	}
}

type objectsJSON struct {
	replayCounts
	Ignored  []string         `json:"ignored,omitempty"`
	Examples []divergenceJSON `json:"examples,omitempty"`
}

type divergenceJSON struct {
	Number      int              `json:"number"`
	Packet      string           `json:"packet"`
	Differences []bench.Contrast `json:"differences"`
}

func newObjectsJSON(r *bench.ObjectsResult, ignored []string) objectsJSON {
	result := objectsJSON{replayCounts: newReplayCounts(&r.ReplayResult), Ignored: ignored}
	for _, d := range r.Divergences {
		result.Examples = append(result.Examples, divergenceJSON{d.Number, hex.EncodeToString(d.Frame), d.Contrasts})
	}
	return result
}
