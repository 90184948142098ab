package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/difftest"
)

// shrinkFlag is the --shrink of check.
type shrinkFlag struct{ dir string }

// shrunkDir is where --shrink writes if it is given no directory.
const shrunkDir = "shrunk"

func (f *shrinkFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, "shrink", "",
		"if two specs differ, cut them down to the difference and write them to `DIR`, given as --shrink=DIR")
	cmd.Flags().Lookup("shrink").NoOptDefVal = shrunkDir
}

// paths gives the files of the two specs and of the packet.
func (f *shrinkFlag) paths() []string {
	in := func(name string) string { return filepath.Join(f.dir, name) }
	return []string{in("left.p4"), in("right.p4"), in("witness.pcap")}
}

// settle checks the directory before any work is done.
func (f *shrinkFlag) settle(c *console) error {
	if f.dir == "" {
		return nil
	}
	if err := atomicfile.CheckDir(f.dir); err != nil {
		return fmt.Errorf("--shrink: %w", err)
	}
	if _, err := os.Stat(f.dir); err != nil {
		return nil // nothing in a new directory can be in the way
	}
	return c.expect(f.paths()...)
}

// check refuses objects before any proof is tried.
func (f *shrinkFlag) check(sides [2]*parsegate.Parser) error {
	for _, side := range sides {
		if f.dir != "" && side.IsObject() {
			return fmt.Errorf("--shrink needs two specs, and %s is an object", side.Name())
		}
		if f.dir != "" && side.Input().Design() != nil {
			return fmt.Errorf("--shrink needs two specs, and %s is a design", side.Name())
		}
	}
	return nil
}

// run adds the files of a pair that differs. A limit only leaves them larger, or gives nil.
func (f *shrinkFlag) run(
	c *console, limit limits, sides [2]*parsegate.Parser, options parsegate.CheckOptions,
) (*difftest.ShrunkPair, error) {
	if f.dir == "" {
		return nil, nil
	}
	shrunk, err := within(c, limit, func(ctx context.Context, _ progress) (*difftest.ShrunkPair, error) {
		return difftest.ShrinkPair(ctx, sides[0], sides[1], options)
	})
	if err != nil {
		c.notef("not shrunk: %v", err)
		return nil, nil
	}
	paths := f.paths()
	for side, source := range shrunk.Sources {
		c.files.Add(atomicfile.File{Path: paths[side], Data: source})
	}
	c.addCapture(paths[2], shrunk.Witness.Packet)
	return shrunk, c.files.MakeDir(f.dir)
}

// print reports on standard error, because the result of the check is already printed.
func (f *shrinkFlag) print(c *console, shrunk *difftest.ShrunkPair, names []string) {
	if shrunk == nil {
		return
	}
	paths := f.paths()
	for side, name := range names {
		c.notef("%s: %d of the %d states of %s", paths[side], shrunk.After[side], shrunk.Before[side], name)
	}
	c.notef("%s: they differ on %q", paths[2], hex.EncodeToString(shrunk.Witness.Packet))
	if !shrunk.Minimal {
		c.notef("a limit was reached, so they may shrink further")
	}
}
