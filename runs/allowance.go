package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
)

// An Allowance is how many tokens a tenant's agents may use in each period, on all replicas together.
type Allowance struct {
	Tokens int64  // 0 is no limit
	Period Period // a month
}

// A Period is one of the calendar, in UTC.
type Period string

// The periods. A week starts on Monday.
const (
	Hour  Period = "hour"
	Day   Period = "day"
	Week  Period = "week"
	Month Period = "month"
)

// Validate reports what is wrong with an allowance. While something is, the tenant can start no agent.
func (a Allowance) Validate() error {
	if a.Tokens < 0 {
		return fmt.Errorf("the allowance is %d tokens, and cannot be negative", a.Tokens)
	}
	if !slices.Contains([]Period{"", Hour, Day, Week, Month}, a.Period) {
		return fmt.Errorf("the allowance's period is %.40q, and must be hour, day, week or month", a.Period)
	}
	return nil
}

// around returns the start and the end of the period that a time is in.
func (p Period) around(t time.Time) (start, end time.Time) {
	t = t.UTC()
	length := map[Period]time.Duration{Hour: time.Hour, Day: 24 * time.Hour, Week: 7 * 24 * time.Hour}[p]
	if length == 0 {
		start = time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
		return start, start.AddDate(0, 1, 0)
	}
	start = t.Truncate(length) // which counts from the zero time, the start of a Monday
	return start, start.Add(length)
}

// A Balance is an allowance as it stands.
type Balance struct {
	Allowance
	// Used is the tokens of this period. It may be more than the limit.
	Used   int64
	Resets time.Time
}

// Spent reports whether the tenant can start nothing more in this period.
func (b Balance) Spent() bool { return b.Tokens > 0 && b.Used >= b.Tokens }

// ErrAllowanceSpent is matched by an [*AllowanceError].
var ErrAllowanceSpent = errors.New("the allowance is spent")

// An AllowanceError is the cause of the TOKEN_BUDGET error that refuses or ends a run whose tenant's allowance is spent.
type AllowanceError struct{ Balance }

func (e *AllowanceError) Error() string {
	return fmt.Sprintf("the allowance of %d tokens for this %s is spent; it resets at %s", e.Tokens, e.Period, e.Resets.Format(time.RFC3339))
}

// Is matches [ErrAllowanceSpent].
func (*AllowanceError) Is(target error) bool { return target == ErrAllowanceSpent }

// Allowance returns a tenant's limit, what it has used in this period, and when that resets.
func (m *Manager) Allowance(ctx context.Context, tenant string) (Balance, error) {
	return m.balance(ctx, tenant, m.allowanceOf(tenant))
}

func (m *Manager) allowanceOf(tenant string) (a Allowance) {
	if m.cfg.Allowance != nil {
		a = m.cfg.Allowance(tenant)
	}
	a.Period = cmp.Or(a.Period, Month)
	return a
}

// balance reads the ledger.
func (m *Manager) balance(ctx context.Context, tenant string, a Allowance) (Balance, error) {
	b := Balance{Allowance: a}
	if err := a.Validate(); err != nil {
		return b, err
	}
	start, end := a.Period.around(time.Now())
	byModel, err := m.Usage(ctx, tenant, start, end)
	for _, usage := range byModel {
		b.Used += usage.Total()
	}
	b.Resets = end
	return b, err
}

// A meter saves reading a tenant's ledger for every agent. It has what was read a moment
// ago, and what this manager's runs have used since.
type meter struct {
	mu sync.Mutex
	Balance
	read time.Time
}

// meterAge is how long another replica's spending may go unnoticed.
const meterAge = 500 * time.Millisecond

// checkAllowance counts tokens that the ledger has just been given, and fails if the tenant may start no agent on a route.
func (m *Manager) checkAllowance(ctx context.Context, tenant, route string, tokens int64, maxAge time.Duration) error {
	a := m.allowanceOf(tenant)
	if a.Tokens == 0 {
		return nil
	}
	if can, err := m.eng.Capabilities(route); err == nil && !can.Usage && !can.Instant && m.eng.HasAgents() {
		return engine.Errorf(engine.ErrInvalidArgument, "a token allowance cannot be enforced: the provider reports no usage")
	}
	found, _ := m.meters.LoadOrStore(tenant, &meter{})
	gauge := found.(*meter)
	gauge.mu.Lock()
	defer gauge.mu.Unlock()
	// The last reading may have had these tokens already, so only a fresh one can say that all is spent.
	gauge.Used += tokens
	if gauge.Allowance != a || gauge.Spent() || time.Since(gauge.read) >= maxAge {
		asked := time.Now()
		balance, err := m.balance(ctx, tenant, a)
		if err != nil {
			return engine.Errorf(engine.ErrInvalidArgument, "a token allowance cannot be enforced: %w", err)
		}
		gauge.Balance, gauge.read = balance, asked
	}
	if gauge.Spent() {
		return engine.Errorf(engine.ErrTokenBudget, "%w", &AllowanceError{gauge.Balance})
	}
	return nil
}

// A limiter is the log of an attempt on a host that has allowances. It holds the attempt to its tenant's.
type limiter struct {
	*writer
	attempt       *attempt
	tenant, route string
	// overdrawn has the calls that have reported usage since the allowance was spent.
	overdrawn sync.Map
}

func (l *limiter) check(tokens int64) error {
	return l.m.checkAllowance(l.lease, l.tenant, l.route, tokens, meterAge)
}

// Append lets an agent that finds the allowance spent give its answer, which is paid for.
// If it makes another model call instead, the run ends.
func (l *limiter) Append(entries []engine.Entry) error {
	stored := l.writer.Append(entries)
	for i := range entries {
		if e := &entries[i]; e.Type == engine.EntryUsage {
			if err := l.check(e.Usage.Total()); err == nil {
				l.overdrawn.Delete(e.Seq)
			} else if _, again := l.overdrawn.LoadOrStore(e.Seq, nil); again {
				l.stop(err)
			}
		}
	}
	if stored != nil && l.lags() && l.m.allowanceOf(l.tenant).Tokens != 0 { // the ledger no longer shows what is spent
		l.stop(stored)
	}
	return stored
}

// beforeAgent ends the run if the agent may not start, once the calls that are under way have ended.
func (l *limiter) beforeAgent(ctx context.Context) {
	for err := l.check(0); err != nil; err = l.check(0) {
		if !l.working() {
			l.stop(err)
			return
		}
		select {
		case <-time.After(pollEvery):
		case <-ctx.Done():
			return
		}
	}
}

// An overdraft is the cause with which an attempt is stopped for its allowance.
type overdraft struct{ fault *engine.Error }

func (o overdraft) Error() string { return o.fault.Message }

func (l *limiter) stop(why error) {
	if fault, ok := errors.AsType[*engine.Error](why); ok && !errors.Is(why, ErrUnavailable) {
		fault.Message += "; resuming the run reuses its answers"
		l.attempt.cancel(overdraft{fault})
	} else {
		l.attempt.cancel(engine.Errorf(engine.ErrInterrupted, "its token allowance cannot be enforced while the store is unavailable"))
	}
}

func (w *writer) lags() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.behind
}

// working reports whether an agent or a function is running.
func (w *writer) working() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.status.Calls, func(c *Call) bool { return c.State == CallRunning && c.Kind != engine.KindTimer })
}
