package reach

import (
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/reach/mpls"
)

var seeds = flag.Uint64("seeds", 120, "the number of random networks")

// A model has three routers, all joined. Interface p of router r leads to router p, or outside if p is r.
const (
	modelRouters = 3
	modelLabels  = "123"
	// modelLinks bounds the paths that are tried.
	modelLinks = 6
)

type modelRule struct {
	// top is a label, or 0 for any.
	top           byte
	out, priority int
	// ops are "-" to pop, "=L" to swap and "+L" to push.
	ops []string
}

// model has the rules of each router and interface.
type model [modelRouters][modelRouters][]modelRule

func newModel(seed uint64) (m model) {
	r := rand.New(rand.NewPCG(seed, 0))
	for router := range m {
		for in := range m[router] {
			for range r.IntN(7) {
				rule := modelRule{top: ("\x00" + modelLabels + "11")[r.IntN(6)], out: r.IntN(modelRouters), priority: r.IntN(3)}
				for range r.IntN(4) {
					label := string(modelLabels[r.IntN(len(modelLabels))])
					rule.ops = append(rule.ops, []string{"-", "=" + label, "+" + label}[r.IntN(3)])
				}
				m[router][in] = append(m[router][in], rule)
			}
		}
	}
	return m
}

func (m model) text() string {
	var routers, links []string
	for router := range m {
		var interfaces []string
		for in, rules := range m[router] {
			var entries []string
			for _, top := range []byte("\x00" + modelLabels) {
				var list []string
				for _, rule := range rules {
					var ops []string
					for _, op := range rule.ops {
						ops = append(ops, fmt.Sprintf(`{%q: %q}`, map[byte]string{'-': "pop", '=': "swap", '+': "push"}[op[0]], op[1:]))
					}
					if rule.top == top {
						list = append(list, fmt.Sprintf(`{"out": "i%d", "priority": %d, "ops": [%s]}`, rule.out, rule.priority, strings.Join(ops, ",")))
					}
				}
				entries = append(entries, fmt.Sprintf(`%q: [%s]`, strings.Replace(string(top), "\x00", "null", 1), strings.Join(list, ",")))
			}
			interfaces = append(interfaces, fmt.Sprintf(`{"name": "i%d", "routing_table": {%s}}`, in, strings.Join(entries, ",")))
			if in != router {
				links = append(links, fmt.Sprintf(`{"from_router": "R%d", "from_interface": "i%d", "to_router": "R%[2]d", "to_interface": "i%[1]d"}`, router, in))
			}
		}
		routers = append(routers, fmt.Sprintf(`{"name": "R%d", "interfaces": [%s]}`, router, strings.Join(interfaces, ",")))
	}
	return fmt.Sprintf(`{"network": {"routers": [%s], "links": [%s]}}`, strings.Join(routers, ","), strings.Join(links, ","))
}

// arrival is a packet on its way into an interface. The stack has its top first.
type arrival struct {
	router, in int
	stack      string
}

func downBit(router, out int) uint { return 1 << (router*modelRouters + out) }

// forward gives what arrives next, with the links in down failed.
func (m model) forward(a arrival, down uint) (next []arrival) {
	rules := m[a.router][a.in]
	for _, rule := range rules {
		isPreferred := func(other modelRule) bool {
			return other.top == rule.top && other.priority < rule.priority && down&downBit(a.router, other.out) == 0
		}
		stack := a.stack
		applies := stack != "" && (rule.top == 0 || rule.top == stack[0]) && down&downBit(a.router, rule.out) == 0 && !slices.ContainsFunc(rules, isPreferred)
		for _, op := range rule.ops {
			applies = applies && (op[0] == '+' || stack != "")
			if applies && op[0] != '+' {
				stack = stack[1:]
			}
			stack = op[1:] + stack
		}
		if applies && rule.out != a.router {
			next = append(next, arrival{rule.out, a.router, stack})
		}
	}
	return next
}

// fewestHops tries every set of failures on the packets that enter router 0 with the stack "1 2".
func (m model) fewestHops(failures int) map[arrival]int {
	fewest := map[arrival]int{}
	for down := range uint(1 << (modelRouters * modelRouters)) {
		level := map[arrival]bool{{0, 0, "12"}: true}
		for hops := 0; hops <= modelLinks && bits.OnesCount(down) <= failures; hops++ {
			next := map[arrival]bool{}
			for a := range level {
				if known, found := fewest[arrival{a.router, 0, a.stack}]; !found || hops < known {
					fewest[arrival{a.router, 0, a.stack}] = hops
				}
				for _, after := range m.forward(a, down) {
					next[after] = true
				}
			}
			level = next
		}
	}
	return fewest
}

func TestAgainstExplicitSearch(t *testing.T) {
	refined := 0
	options := Options{Weights: must(mpls.ParseWeights("w.json", []byte(`[[{"atom": "hops"}]]`)))}
	for seed := range *seeds {
		m, failures := newModel(seed), int(seed%3)
		n, fewest := parse(t, m.text()), m.fewestHops(failures)
		for router := range modelRouters {
			for _, stack := range []string{"", "1", "2", "22", "32", "112", "212"} {
				text := fmt.Sprintf("<1 2> [NULL#R0] %s[.#R%d] <%s> %d", strings.Repeat(".? ", modelLinks-1), router, strings.Join(strings.Split(stack, ""), " "), failures)
				options.Engine = Engines[(int(seed/3)+router)%3]
				trace := ask(t, n, text, options)
				want, reachable := fewest[arrival{router, 0, stack}]
				if (trace != nil) != reachable || reachable && (len(trace.Hops) != want+1 || len(trace.Failed) > failures) {
					t.Fatalf("%s: got %+v, want %v in %d hops\n%s", text, trace, reachable, want, m.text())
				}
				queries, _ := n.ParseQueries("q", text)
				argument, whole := queries[0].Argue(options.Weights)
				if root, _ := solveCase(t.Context(), argument, whole, options.Engine); root.trace != nil && !reachable {
					refined++
				}
			}
		}
	}
	if refined == 0 {
		t.Error("no false alarm had to be refined away")
	}
	t.Logf("%d false alarms refined away", refined)
}

func TestWalkTakesOnlyPathsThatCanHappen(t *testing.T) {
	const maxDepth = 5
	deepest := 0
	for seed := range *seeds {
		arrivals := mpls.Arrivals{Entry: []string{".", "1 2", ". .+"}[seed/3%3], Failures: int(seed % 3)}
		query := must(parse(t, newModel(seed).text()).Arrival(arrivals))
		walked := map[mpls.RouterID]int{}
		query.Walk(t.Context(), maxDepth, func(router mpls.RouterID, depth int) { walked[router] = max(walked[router], depth) })
		for router, depth := range walked {
			asked := query.ArrivingAt([]mpls.RouterID{router}, arrivals.Failures).EndingWith(mpls.AtLeast(depth))
			if must(Search(t.Context(), asked, Options{})).Trace == nil {
				t.Fatalf("%+v: no path brings %d labels to R%d\n%s", arrivals, depth, router, newModel(seed).text())
			}
			deepest = max(deepest, depth)
		}
	}
	if deepest < maxDepth {
		t.Errorf("no walk gets past %d labels", deepest)
	}
}
