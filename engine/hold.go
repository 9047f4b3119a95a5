package engine

// Hold charges a tenant for bytes that the host keeps for it after a run, such
// as a result that its client has yet to read, until release is called.
//
// The bytes exist already, so Hold never fails. They count against the tenant's
// memory quota, and while they fill over half of it, Start refuses that tenant
// with OVERLOADED.
func (e *Engine) Hold(tenant string, bytes int64) (release func()) {
	return e.pool.Hold(tenant, max(bytes, 0))
}
