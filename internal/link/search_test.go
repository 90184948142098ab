package link

import (
	"cmp"
	"testing"

	"github.com/parsegate/parsegate/internal/testenv"
)

// model is a link whose sender offers, whose port sends and whose receiver takes at most so many
// frames a second.
type model struct{ offers, sends, takes uint64 }

func (m model) run(rate uint64) (*Trial, error) {
	t := &Trial{Rate: rate, Seconds: 1, Sent: min(cmp.Or(rate, MaxRate), m.offers), Verdicts: Equal}
	t.Received = min(t.Sent, m.sends, m.takes)
	t.Lost.Sender = t.Sent - min(t.Sent, m.sends)
	t.Lost.Receiver = t.Sent - t.Lost.Sender - t.Received
	return t, nil
}

func TestSearchFindsTheNarrowestPlace(t *testing.T) {
	const line, plenty = 14_880_952, MaxRate
	for _, test := range []struct {
		ceiling uint64
		model
		want  uint64
		limit Limit
	}{
		{line, model{plenty, plenty, plenty}, line, LimitRate},
		{line, model{3e6, plenty, plenty}, 3e6, LimitSender},
		{0, model{3e6, plenty, plenty}, 3e6, LimitSender},
		{line, model{plenty, 5e6, plenty}, 5e6, LimitSender},
		{line, model{plenty, plenty, 9_123_456}, 9_123_456, LimitReceiver},
		{line, model{plenty, 12e6, 11e6}, 11e6, LimitReceiver},
		{0, model{3e6, plenty, 2.9e6}, 2.9e6, LimitReceiver},
		{line, model{plenty, plenty, 20_000}, 20_000, LimitReceiver},
	} {
		got := testenv.Must(ZeroLoss(test.ceiling, test.run))(t)
		if got.Best == nil || got.Best.Sent > test.want || float64(got.Best.Sent) < (1-resolution)*float64(test.want) || got.Limit != test.limit {
			t.Errorf("%+v: got %+v after %d trials, limit %s", test, got.Best, len(got.Trials), got.Limit)
		}
	}
	if got := testenv.Must(ZeroLoss(line, model{plenty, plenty, 0}.run))(t); got.Best != nil {
		t.Errorf("a dead link: got %+v", got.Best)
	}
}

func TestAgreement(t *testing.T) {
	for _, test := range []struct {
		accepted, rejected, lost, other uint64
		want                            Agreement
	}{
		{90, 10, 0, 0, Equal},
		{89, 11, 0, 0, Differ},
		{85, 10, 5, 0, Consistent},
		{84, 11, 5, 0, Differ},
		{90, 12, 0, 2, Consistent},
		{89, 13, 0, 2, Differ},
	} {
		trial := Trial{Expected: map[string]uint64{Accept: 90, Reject: 10}, Counted: map[string]uint64{Accept: test.accepted, Reject: test.rejected},
			Lost: Loss{Receiver: test.lost}, Other: test.other}
		if got := trial.agreement(); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestLossByPlace(t *testing.T) {
	before := reading{Counts{Arrived: 1000, Dropped: 50}, statistics{lostOut: 70}}
	after := func(arrived, dropped, lostOut, left uint64) reading {
		return reading{Counts{Arrived: 1000 + arrived, Dropped: 50 + dropped}, statistics{lostOut: 70 + lostOut, sent: left}}
	}
	for name, test := range map[string]struct {
		driver string
		trials []reading
		want   Loss
	}{
		"everywhere":          {"", []reading{after(90, 3, 2, 98)}, Loss{2, 3, 5}},
		"other traffic":       {"", []reading{after(90, 50, 0, 130)}, Loss{0, 10, 0}},
		"never left":          {"", []reading{after(90, 0, 0, 93)}, Loss{7, 0, 3}},
		"sent is not counted": {"", []reading{after(90, 0, 0, 2)}, Loss{0, 0, 10}},
		"reset counters":      {"", []reading{{Counts: Counts{Arrived: 1090}}}, Loss{0, 0, 10}},
		"overrun":             {"", []reading{after(100, 0, 0, 100), after(30, 70, 0, 100)}, Loss{0, 70, 0}},
		"sink counts as drop": {"", []reading{after(100, 100, 0, 100), after(30, 35, 0, 100)}, Loss{0, 5, 65}},
		"veth":                {"veth", []reading{after(90, 6, 6, 90)}, Loss{0, 6, 4}},
	} {
		l, trial := Link{Setup: Setup{Sender: Station{Driver: test.driver}}}, Trial{Sent: 100}
		for _, after := range test.trials {
			l.account(&trial, before, after)
		}
		if trial.Lost != test.want {
			t.Errorf("%s: got %+v", name, trial.Lost)
		}
	}
}
