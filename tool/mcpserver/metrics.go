package mcpserver

import (
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/tool"
)

// Every label's value is fixed here or by the host, never by a script.

// counters are one tenant's totals.
type counters struct {
	calls, runs, tokens *prometheus.CounterVec
	cpu                 prometheus.Counter
}

func newCounters(tenant string) *counters {
	opts := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: name, Help: help, ConstLabels: tenantLabel(tenant)}
	}
	return &counters{
		calls:  prometheus.NewCounterVec(opts("corral_tenant_calls_total", "Tool calls, by how they ended."), []string{"tool", "outcome"}),
		runs:   prometheus.NewCounterVec(opts("corral_tenant_runs_settled_total", "Runs ended."), []string{"reason"}),
		tokens: prometheus.NewCounterVec(opts("corral_tenant_tokens_total", "Tokens used by ended runs."), []string{"kind"}),
		cpu:    prometheus.NewCounter(opts("corral_tenant_cpu_seconds_total", "Time that the scripts of ended runs computed for.")),
	}
}

func tenantLabel(name string) prometheus.Labels {
	return prometheus.Labels{"tenant": strings.ToValidUTF8(name, "\uFFFD")}
}

func (c *counters) countCall(toolName string, res tool.Result) {
	outcome := string(res.Run.StopReason)
	switch {
	case outcome != "":
	case res.IsError && res.Run.RunID == "":
		outcome = "refused"
	default: // it left its run in the background, or asked about one
		outcome = "answered"
	}
	c.calls.WithLabelValues(toolName, outcome).Inc()
}

func (c *counters) countRun(fin tool.Finished) {
	c.runs.WithLabelValues(string(fin.StopReason)).Inc()
	c.tokens.WithLabelValues("input").Add(float64(max(fin.Usage.InputTokens, 0)))
	c.tokens.WithLabelValues("output").Add(float64(max(fin.Usage.OutputTokens, 0)))
	c.cpu.Add(fin.CPUTime.Seconds())
}

// tenantMetrics shows a tenant its own figures. Even the engine's totals would
// tell it of the others.
func tenantMetrics(eng *engine.Engine, t *tenant) http.Handler {
	return serveMetrics(func(out sampler) { out.tenant(t, eng.Stats()) })
}

func operatorMetrics(eng *engine.Engine, tenants []*tenant) http.Handler {
	return serveMetrics(func(out sampler) {
		stats := eng.Stats()
		out.engine(stats)
		for _, t := range tenants {
			out.tenant(t, stats)
		}
	}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
}

func serveMetrics(own collector, more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(more, own)...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// A collector reads its figures afresh for each scrape, and declares none ahead.
type collector func(sampler)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

type sampler chan<- prometheus.Metric

func (out sampler) add(kind prometheus.ValueType, name, help string, labels prometheus.Labels, value float64) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
}

func (out sampler) tally(prefix string, labels prometheus.Labels, t engine.Tally) {
	const gauge = prometheus.GaugeValue
	out.add(gauge, prefix+"runs", "Live runs.", labels, float64(t.Runs))
	out.add(gauge, prefix+"agents", "Running agents.", labels, float64(t.Agents))
	out.add(gauge, prefix+"queued_agents", "Agents waiting for a slot.", labels, float64(t.QueuedAgents))
	out.add(gauge, prefix+"memory_bytes", "Memory charged to live runs.", labels, float64(t.Memory))
}

func (out sampler) tenant(t *tenant, stats engine.Stats) {
	out.tally("corral_tenant_", tenantLabel(t.name), stats.Tenants[t.name])
	t.counters.calls.Collect(out)
	t.counters.runs.Collect(out)
	t.counters.tokens.Collect(out)
	t.counters.cpu.Collect(out)
}

func (out sampler) engine(stats engine.Stats) {
	const counter = prometheus.CounterValue
	out.tally("corral_", nil, stats.Tally)
	out.add(counter, "corral_runs_started_total", "Runs accepted.", nil, float64(stats.Started))
	out.add(counter, "corral_runs_overloaded_total", "Runs refused by a quota.", nil, float64(stats.Overloaded))
	out.add(counter, "corral_cpu_seconds_total", "Time that scripts computed for.", nil, stats.CPUTime.Seconds())
	for _, reason := range []engine.StopReason{engine.Completed, engine.Cancelled, engine.Errored} {
		out.add(counter, "corral_runs_settled_total", "Runs ended.", prometheus.Labels{"reason": string(reason)}, float64(stats.Settled[reason]))
	}
	for kind, tokens := range map[string]int64{"input": stats.Usage.InputTokens, "output": stats.Usage.OutputTokens} {
		out.add(counter, "corral_tokens_total", "Tokens that providers reported.", prometheus.Labels{"kind": kind}, float64(tokens))
	}
}
