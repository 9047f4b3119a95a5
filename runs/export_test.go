package runs

import (
	"testing"
	"time"
)

// SetSettlingTime changes it until the end of a test, which must have no manager yet.
func SetSettlingTime(t *testing.T, d time.Duration) {
	usual := settlingTime
	settlingTime = d
	t.Cleanup(func() { settlingTime = usual })
}

func (p Period) Around(t time.Time) (start, end time.Time) { return p.around(t) }
