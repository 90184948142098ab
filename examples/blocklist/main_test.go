package main

import (
	"os"
	"testing"

	"github.com/parsegate/parsegate/internal/isolate"
)

func TestMain(m *testing.M) { os.Exit(isolate.Run(m)) }

func TestNoDatagramPassesDuringAReplacement(t *testing.T) {
	if err := run("blocklist.p4", isolate.StateDir(t)); err != nil {
		t.Fatal(err)
	}
}
