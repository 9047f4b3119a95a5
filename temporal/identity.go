package temporal

import (
	"crypto/sha256"
	"sync"
	"time"

	"github.com/corral-run/corral/engine"
)

// Identify implements [engine.Identifier], with a worker's account of its
// directory, permissions and model. That takes a round trip for each choice of
// options that is new to a run. The worker is not shown the prompt, label or schema.
func (p *Provider) Identify(req engine.AgentRequest) (string, error) {
	d, err := p.describeChoice(req)
	return string(d.Identity), err
}

// ReadOnly implements [engine.Confiner], from the same account as [Provider.Identify].
func (p *Provider) ReadOnly(req engine.AgentRequest) bool {
	d, err := p.describeChoice(req)
	return err == nil && d.Confined
}

func (p *Provider) describeChoice(req engine.AgentRequest) (description, error) {
	payload, err := p.pack(request{RunID: text(req.RunID), Tenant: text(req.Parent.Tenant), choice: choiceOf(req)})
	if err != nil {
		return description{}, err
	}
	key := sha256.Sum256(payload.Payload().GetData())
	d, ok := p.identities.get(key)
	if !ok {
		if d, err = p.describe(p.life, payload); err != nil {
			return description{}, err
		}
		p.identities.put(key, d)
	}
	if d.Fault != nil {
		return description{}, d.Fault.from("")
	}
	return d, nil
}

// identities forgets everything each hour, since a provider never hears that a run has ended.
type identities struct {
	mu      sync.Mutex
	known   map[[sha256.Size]byte]description
	expires time.Time
}

func (i *identities) get(key [sha256.Size]byte) (description, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if now := time.Now(); now.After(i.expires) {
		i.known, i.expires = map[[sha256.Size]byte]description{}, now.Add(time.Hour)
	}
	d, ok := i.known[key]
	return d, ok
}

func (i *identities) put(key [sha256.Size]byte, d description) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.known[key] = d
}
