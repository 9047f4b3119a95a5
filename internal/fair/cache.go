package fair

import (
	"container/list"
	"strings"
	"time"
)

// A tenant's cache may fill one part in tenantCache of its memory quota, and all
// of them together one part in engineCache of the engine's.
const (
	tenantCache = 64
	engineCache = 16
)

// maxEntries bounds a tenant's cache too, since many small entries slow Go's collector.
const maxEntries = 512

// cacheLife is how long an entry may go unused before any new one takes its place.
const cacheLife = time.Hour

// caches hold what tenants' runs keep for their later ones. They use only memory
// that the quotas leave free, and give it up when a run needs it.
//
// One tenant's entries never displace those that another uses, so the time that a run takes says
// nothing about what other tenants have run.
type caches struct {
	shelf
	of map[string]*cache // only those that have entries
}

type cache struct {
	shelf
	tenant  string
	entries map[string]*entry
}

// A shelf lists entries, from the one that has gone unused for longest.
type shelf struct {
	order list.List // of *entry
	bytes int64
}

func (s *shelf) oldest() *entry { return s.order.Front().Value.(*entry) }

type entry struct {
	key   string
	value any
	bytes int64
	used  time.Time

	cache            *cache
	inCache, inWhole *list.Element
}

// Recall returns what a run of the same tenant has kept under a key, or nil.
func (a *Account) Recall(key string) any {
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.caches.find(a.tenant.name, key)
	if e == nil {
		return nil
	}
	e.used = time.Now()
	e.cache.order.MoveToBack(e.inCache)
	p.caches.order.MoveToBack(e.inWhole)
	return e.value
}

// Keep offers the tenant's cache a value of some size, which must never change.
func (a *Account) Keep(key string, value any, bytes int64) {
	const entryCost = 512
	e := &entry{key: strings.Clone(key), value: value, bytes: bytes + int64(len(key)) + entryCost, used: time.Now()}
	p, t := a.pool, a.tenant
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.caches.bytes > 0 && e.used.Sub(p.caches.oldest().used) > cacheLife {
		p.caches.remove(p.caches.oldest())
	}
	if old := p.caches.find(t.name, key); old != nil {
		p.caches.remove(old)
	}
	others := p.caches.bytes - p.caches.sizeOf(t.name)
	if room := min(t.cacheRoom(), p.cacheRoom()-others); e.bytes <= room {
		p.caches.trim(t.name, room-e.bytes)
		p.caches.add(t.name, e)
	}
}

func (t *tenant) cacheRoom() int64 {
	return max(0, min(t.quota.Memory/tenantCache, t.quota.Memory-t.charged()))
}

func (p *Pool) cacheRoom() int64 {
	return max(0, min(p.quota.Memory/engineCache, p.quota.Memory-p.memory.used))
}

// trimCaches drops the entries that no longer fit, now that t uses more memory or has less.
func (p *Pool) trimCaches(t *tenant) {
	p.caches.trim(t.name, t.cacheRoom())
	for p.caches.bytes > p.cacheRoom() {
		p.caches.remove(p.caches.oldest())
	}
}

func (all *caches) find(tenant, key string) *entry {
	if c := all.of[tenant]; c != nil {
		return c.entries[key]
	}
	return nil
}

func (all *caches) sizeOf(tenant string) int64 {
	if c := all.of[tenant]; c != nil {
		return c.bytes
	}
	return 0
}

func (all *caches) trim(tenant string, most int64) {
	for c := all.of[tenant]; c != nil && c.bytes > most; {
		all.remove(c.oldest())
	}
}

func (all *caches) add(tenant string, e *entry) {
	c := all.of[tenant]
	if c == nil {
		c = &cache{tenant: tenant, entries: map[string]*entry{}}
		all.of[tenant] = c
	} else if len(c.entries) == maxEntries {
		all.remove(c.oldest())
	}
	c.entries[e.key], e.cache = e, c
	e.inCache, e.inWhole = c.order.PushBack(e), all.order.PushBack(e)
	c.bytes += e.bytes
	all.bytes += e.bytes
}

func (all *caches) remove(e *entry) {
	c := e.cache
	c.order.Remove(e.inCache)
	all.order.Remove(e.inWhole)
	c.bytes -= e.bytes
	all.bytes -= e.bytes
	if delete(c.entries, e.key); len(c.entries) == 0 {
		delete(all.of, c.tenant)
	}
}

// Cached returns the bytes that the tenants' caches hold.
func (p *Pool) Cached() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.caches.bytes
}
