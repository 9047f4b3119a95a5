package fair

// A run is charged and refunded several times for each call, and the pool has one
// lock for memory. So a run keeps small refunds as credit, and spends that first.
// The pool counts credit as used, and takes it back before it refuses anyone.

const maxCredit = 64 << 10

// changeCredit adds to the credit, unless that would take it out of its range.
func (a *Account) changeCredit(bytes int64) bool {
	for {
		credit := a.credit.Load()
		if credit+bytes < 0 || credit+bytes > maxCredit || a.closed.Load() {
			return false
		}
		if a.credit.CompareAndSwap(credit, credit+bytes) {
			return true
		}
	}
}

// makeRoom takes back any credit that would keep the account from having more bytes.
func (a *Account) makeRoom(bytes int64) {
	a.recallCredit()
	if a.tenant.charged()+bytes > a.ceiling.tenant {
		a.tenant.recallCredit()
	}
	if a.pool.memory.used+bytes > a.ceiling.engine {
		a.pool.recallCredit()
	}
}

func (a *Account) recallCredit() {
	if credit := a.credit.Swap(0); credit > 0 && !a.closed.Load() {
		a.book(-credit)
	}
}

func (t *tenant) recallCredit() {
	for a := range t.accounts {
		a.recallCredit()
	}
}

func (p *Pool) recallCredit() {
	for _, t := range p.tenants {
		t.recallCredit()
	}
}
