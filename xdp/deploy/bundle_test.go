package deploy

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
)

// shortFrames takes its limit from an included file.
const shortFrames = `#include <core.p4>
#include "limit.p4"
error { Long }
parser P(packet_in p) { state start { verify(p.length() <= LIMIT, error.Long); transition accept; } }`

// bundleOf leaves no source behind.
func bundleOf(t *testing.T, limit int, options PrepareOptions) (*Deployment, []byte) {
	dir := t.TempDir()
	for name, text := range map[string]string{"spec.p4": shortFrames, "limit.p4": fmt.Sprint("#define LIMIT ", limit)} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d, file, err := Bundle(t.Context(), loadFile(t, filepath.Join(dir, "spec.p4")), options)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	return d, file
}

// onHost prepares a bundle for a host, and counts the searches that this takes.
func onHost(t *testing.T, file []byte, suit func(*PrepareOptions)) (d *Deployment, searches int) {
	parser, options, err := OpenBundle(file)
	if err != nil {
		t.Fatal(err)
	}
	suit(&options)
	d, err = Prepare(t.Context(), parser, options)
	if err != nil {
		t.Fatal(err)
	}
	return d, options.ledger.Searches
}

func ordinaryHost(o *PrepareOptions) { o.MTU = 1500 }

func TestBundleServesEveryHostWithoutSearch(t *testing.T) {
	made, file := bundleOf(t, 1<<21, PrepareOptions{Enforce: true, SampleEvery: 8})
	for name, suit := range map[string]func(*PrepareOptions){
		"ordinary": ordinaryHost,
		"tagged":   func(o *PrepareOptions) { o.MTU, o.DoubleTagged = 3000, true },
		"merging":  func(o *PrepareOptions) { o.MTU, o.LongFrames = 65535, true },
	} {
		d, searches := onHost(t, file, suit)
		if d.Outcome != cert.Holds || searches != 0 || !bytes.Equal(d.Object(), made.Object()) {
			t.Fatalf("%s: %v after %d searches: %s", name, d.Outcome, searches, d.Reason)
		}
		if variant := d.candidate.Variant; !variant.Enforce || variant.SampleEvery != 8 {
			t.Errorf("%s: the flags are lost: %+v", name, variant)
		}
	}
}

func TestBundleIsGuardedForEachHost(t *testing.T) {
	if d, file := bundleOf(t, 1000, PrepareOptions{Enforce: true}); d.Outcome != cert.Fails || file != nil {
		t.Errorf("a parser that locks out any host is bundled: %v", d.Outcome)
	}
	_, file := bundleOf(t, 2000, PrepareOptions{Enforce: true})
	if d, _ := onHost(t, file, ordinaryHost); d.Outcome != cert.Holds {
		t.Errorf("at MTU 1500: %v", d.Outcome)
	}
	if d, _ := onHost(t, file, func(o *PrepareOptions) { o.MTU = 3000 }); len(d.Lockouts) == 0 {
		t.Errorf("at MTU 3000: %v", d.Outcome)
	}
}

func TestAlteredBundleIsRefused(t *testing.T) {
	_, file := bundleOf(t, 2000, PrepareOptions{})
	random := rand.New(rand.NewPCG(1, 2))
	altered := [][]byte{file[:len(file)-1], file[:40], append(slices.Clone(file), '\n'), nil}
	for i := range 300 {
		at := random.IntN(len(file))
		if i < 100 {
			at = i
		}
		flipped := slices.Clone(file)
		flipped[at] ^= 1 << random.IntN(8)
		altered = append(altered, flipped)
	}
	for _, other := range altered {
		if _, _, err := OpenBundle(other); err == nil {
			t.Fatalf("%.100q is opened", other)
		}
	}
	_, _, err := OpenBundle(bytes.Replace(file, []byte("bundle 1"), []byte("bundle 2"), 1))
	if err == nil || !strings.Contains(err.Error(), "needs a newer parsegate") {
		t.Errorf("a later format: %v", err)
	}
}

// The digest guards against accidents. The proof is what keeps other bytes off the device.
func TestForgedBundleAttachesOnlyWhatItsSpecSays(t *testing.T) {
	honest, file := bundleOf(t, 2000, PrepareOptions{})
	other, otherFile := bundleOf(t, 3000, PrepareOptions{})
	forged, _ := decodeBundle(otherFile)
	own, _ := decodeBundle(file)
	forged.Parser.Includes = own.Parser.Includes
	var body bytes.Buffer
	packer := gzip.NewWriter(&body)
	if err := json.NewEncoder(packer).Encode(forged); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	d, _ := onHost(t, append(fmt.Appendf(nil, bundleHeading, 1, digest(body.Bytes())), body.Bytes()...), ordinaryHost)
	if d.Outcome != cert.Fails || d.Object() != nil || bytes.Equal(honest.Object(), other.Object()) {
		t.Errorf("the object of another spec: %v", d.Outcome)
	}
}
