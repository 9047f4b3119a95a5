package fair

// A Gate shares a fixed number of places between tenants that have no quota for
// them. Nobody is ever made to leave, so the last quarter of the places is kept
// for tenants that hold few: one that came first cannot shut out the others.
type Gate struct {
	places  int
	queue   queue
	parties map[string]*party // only those with a ticket out; under the queue's lock
}

// A party is one tenant at a gate.
type party struct {
	share
	gate *Gate
	name string
}

// NewGate returns a gate with that many places.
func NewGate(places int) *Gate {
	return &Gate{places: places, queue: queue{free: places, spare: (places + 3) / 4}, parties: map[string]*party{}}
}

// Join joins the queue for a place.
func (g *Gate) Join(tenant string) *Ticket {
	g.queue.mu.Lock()
	defer g.queue.unlock()
	p := g.parties[tenant]
	if p == nil {
		p = &party{share: share{limit: g.places}, gate: g, name: tenant}
		g.parties[tenant] = p
	}
	t := &Ticket{issuer: p, queue: &g.queue, share: &p.share}
	t.enqueue()
	return t
}

func (p *party) released() {
	p.gate.queue.mu.Lock()
	defer p.gate.queue.mu.Unlock()
	if p.idle() && p.gate.parties[p.name] == p {
		delete(p.gate.parties, p.name)
	}
}
