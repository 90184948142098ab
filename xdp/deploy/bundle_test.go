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
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/testenv"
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

// typeFilter rejects 802.1ad tags, and what a value set lists.
const typeFilter = `#include <core.p4>
header eth_t { bit<96> addresses; bit<16> type; }
parser P(packet_in p, out eth_t eth) {
	value_set<bit<16>>(8) listed;
	state start { p.extract(eth); transition select(eth.type) { 0x88a8: reject; listed: reject; default: accept; } }
}`

// loadTogether gives each text a file.
func loadTogether(t *testing.T, options claim.LoadOptions, texts ...string) []*check.Parser {
	var paths []string
	for _, text := range texts {
		path := filepath.Join(t.TempDir(), "spec.p4")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, path)
	}
	parsers, err := check.LoadAll(paths, slices.Repeat([]claim.LoadOptions{options}, len(paths)))
	if err != nil {
		t.Fatal(err)
	}
	return parsers
}

func TestBundleCarriesEachKindOfDeployment(t *testing.T) {
	live := []string{"listed"}
	onlyARP := slices.DeleteFunc(VitalKinds(), func(kind string) bool { return kind == "arp" })
	parser := loadTogether(t, claim.LoadOptions{}, typeFilter)[0]
	for name, given := range map[string]PrepareOptions{
		"frags":    {Live: live, Frags: true},
		"share":    {Live: live, Share: true},
		"classes":  {Live: live, CountBy: "eth.type"},
		"enforced": {Live: live, Enforce: true, AllowDrop: onlyARP},
		"TC":       {Live: live, Enforce: true, AllowDrop: onlyARP, Mode: TCIngress},
	} {
		_, file, err := Bundle(t.Context(), parser, given)
		if err != nil || file == nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, mtu := range []int{1500, 9000} {
			searched := false
			d, searches := onHost(t, file, func(o *PrepareOptions) {
				o.Suit(&hw.NIC{MTU: mtu, HasVLANs: true})
				// A guard that the bundle does not cover goes past the ledger.
				searched = o.Enforce && !o.guarded[len(o.guarded)-1].covers(o.link())
			})
			if d.Outcome != cert.Holds || searches != 0 || searched {
				t.Fatalf("%s at MTU %d: %v after %d searches, of the guard %v", name, mtu, d.Outcome, searches, searched)
			}
			c, needsFrags := d.candidate, given.Frags || mtu == 9000 && !given.Mode.IsTC()
			isKept := c.Share == given.Share && c.Mode == given.Mode && (c.Variant.CountBy != nil) == (given.CountBy != "")
			if !isKept || len(c.Sets) != 1 || c.Fragments != needsFrags {
				t.Errorf("%s at MTU %d: %+v", name, mtu, c.Description)
			}
		}
	}
}

func TestBundleHasASettingThatItsReferenceLacks(t *testing.T) {
	fixed := strings.NewReplacer("value_set<bit<16>>(8) listed;", "", "listed", "7").Replace(typeFilter)
	pair := loadTogether(t, claim.LoadOptions{Set: []string{"listed=7"}}, fixed, typeFilter)
	_, file, err := Bundle(t.Context(), pair[1], PrepareOptions{Reference: pair[0]})
	if err != nil {
		t.Fatal(err)
	}
	if d, searches := onHost(t, file, ordinaryHost); d.Outcome != cert.Holds || searches != 0 {
		t.Errorf("%v after %d searches", d.Outcome, searches)
	}
}

func TestNoBundleIsWrittenThatEveryTCHostRefuses(t *testing.T) {
	onlySSH := slices.DeleteFunc(VitalKinds(), func(kind string) bool { return kind == "ssh" })
	d, file := bundleOf(t, 2000, PrepareOptions{Enforce: true, AllowDrop: onlySSH, Mode: TCIngress})
	if d.Outcome != cert.Fails || file != nil {
		t.Errorf("a parser that drops merged packets is bundled: %v", d.Outcome)
	}
}

func TestBundleCannotNameOtherKindsOfInput(t *testing.T) {
	for _, name := range []string{"design.v", "table.tcam"} {
		if _, err := loadSaved(&claim.Saved{Name: name}); err == nil || !strings.Contains(err.Error(), "neither a spec") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// The sample stands for the bundles that users keep, so never make it again. Its sources are only in it:
//
//	parsegate deploy edge.p4 -D BANNED=0x7001 --set port=1 --reference old.p4 --live blocked --enforce \
//	  --allow-drop lldp --sample 8 --count-by ethernet.type --next next.o --export ethernet.type --bundle edge.bundle
func TestStoredBundleOpensWhole(t *testing.T) {
	file := testenv.ReadFile(t, filepath.Join("testdata", "bundle-v1", "edge.bundle"))
	stored := testenv.Must(decodeBundle(file))(t)
	for mtu, objectIndex := range map[int]int{1500: 0, 9000: 1} {
		d, searches := onHost(t, file, func(o *PrepareOptions) {
			o.Suit(&hw.NIC{MTU: mtu})
			if !slices.Equal(o.AllowDrop, []string{"lldp"}) || !o.guarded[len(o.guarded)-1].covers(widestLink) {
				t.Errorf("the guard's options are lost: %+v", o)
			}
		})
		if d.Outcome != cert.Holds || d.Gate == nil || d.Gate.Outcome != cert.Holds || searches != 0 {
			t.Fatalf("at MTU %d: %v after %d searches: %s", mtu, d.Outcome, searches, d.Reason)
		}
		c := d.candidate
		if !bytes.Equal(d.Object(), stored.Ledger.Objects[objectIndex]) || !bytes.Equal(c.Next, stored.Next.Data) {
			t.Errorf("at MTU %d, other bytes would be attached than the bundle has", mtu)
		}
		got := fmt.Sprintf("%s %s %s %s %s enforce=%v sample=%d",
			c.Source, c.Reference, c.NextSource, c.Sets[0].Name,
			c.Variant.CountBy.Output, c.Variant.Enforce, c.Variant.SampleEvery)
		if want := "edge.p4 old.p4 next.o blocked ethernet.type enforce=true sample=8"; got != want {
			t.Errorf("at MTU %d: got %s, want %s", mtu, got, want)
		}
	}
}
