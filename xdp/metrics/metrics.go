// Package metrics serves the status of deployments to Prometheus.
package metrics

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp/deploy"
)

// Listen opens PORT, :PORT or HOST:PORT. Without a host it listens on loopback only.
func Listen(address string) (net.Listener, error) {
	full := address
	if !strings.Contains(address, ":") {
		full = ":" + address
	}
	host, port, err := net.SplitHostPort(full)
	_, badPort := strconv.ParseUint(port, 10, 16)
	if err != nil || badPort != nil {
		return nil, fmt.Errorf("%s: want PORT or HOST:PORT", option.Metrics.With(address))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, diag.Machinef("cannot serve metrics: %w", err)
	}
	return listener, nil
}

// Handler serves /metrics. It calls read for each request.
func Handler(read func() ([]*deploy.Status, error)) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(read))
	mux := http.NewServeMux()
	// One device's bad metric must not take the others with it. With none at all, the request still fails.
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, options))
	return mux
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("parsegate_"+name, help, append([]string{"device"}, labels...), nil)
}

var (
	attached    = describe("attached", "1 if the deployment's link is on the device.")
	matches     = describe("matches", "1 if the device runs the proven program and its stored files are intact.")
	problems    = describe("problems", "The number of problems that status reports.")
	enforcing   = describe("enforcing", "1 if rejected packets are dropped.")
	unconfirmed = describe("unconfirmed", "1 if the parser or a list will be rolled back unless it is confirmed.")
	info        = describe("parser_info", "Names the parser.", "source", "object", "mode")
	accepted    = describe("accepted_packets_total", "Packets accepted since the parser was attached.")
	rejected    = describe("rejected_packets_total", "Packets rejected since the parser was attached.", "reason")

	setEntries   = describe("set_entries", "The entries that a live set has.", "set")
	setSize      = describe("set_size", "The entries that a live set has room for.", "set")
	classPackets = describe("class_packets_total", "Accepted packets by the value of an output.", "output", "value")
	classBytes   = describe("class_bytes_total", "Bytes of accepted frames by the value of an output.", "output", "value")
)

type collector func() ([]*deploy.Status, error)

func (collector) Describe(out chan<- *prometheus.Desc) {
	all := []*prometheus.Desc{
		attached, matches, problems, enforcing, unconfirmed, info, accepted, rejected,
		setEntries, setSize, classPackets, classBytes,
	}
	for _, description := range all {
		out <- description
	}
}

func (read collector) Collect(out chan<- prometheus.Metric) {
	all, err := read()
	if err != nil {
		out <- prometheus.NewInvalidMetric(attached, err)
	}
	for _, status := range all {
		collectDevice(status, out)
	}
}

func collectDevice(status *deploy.Status, out chan<- prometheus.Metric) {
	emit := func(description *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
		labels = append([]string{status.Device}, labels...)
		// The name of a device or a file can be any bytes, and a label must be UTF-8.
		for i, label := range labels {
			labels[i] = strings.ToValidUTF8(label, "\uFFFD")
		}
		out <- prometheus.MustNewConstMetric(description, kind, value, labels...)
	}
	flag := func(description *prometheus.Desc, set bool) {
		emit(description, prometheus.GaugeValue, map[bool]float64{true: 1}[set])
	}
	flag(attached, status.Attached)
	flag(matches, status.Matches)
	flag(unconfirmed, !status.Deadline.IsZero())
	emit(problems, prometheus.GaugeValue, float64(len(status.Problems)))
	if current := status.Current; current != nil {
		flag(enforcing, status.Attached && current.Enforces())
		emit(info, prometheus.GaugeValue, 1, current.Source, current.Object, current.Mode.String())
	}
	for _, set := range status.Sets {
		emit(setEntries, prometheus.GaugeValue, float64(set.Entries), set.Name)
		emit(setSize, prometheus.GaugeValue, float64(set.Size), set.Name)
	}
	if counters := status.Counters; counters != nil {
		emit(accepted, prometheus.CounterValue, float64(counters.Accepted))
		for reason, count := range counters.Rejected {
			emit(rejected, prometheus.CounterValue, float64(count), reason)
		}
		for _, class := range counters.Classes {
			emit(classPackets, prometheus.CounterValue, float64(class.Packets), counters.CountBy, class.Value)
			emit(classBytes, prometheus.CounterValue, float64(class.Bytes), counters.CountBy, class.Value)
		}
	}
}
