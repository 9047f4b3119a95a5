package builtins

import (
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // for a system that has no zones of its own
)

// loadZone returns the time zone of a name such as Asia/Tokyo, or nil. The name
// must start with an area, which rules out the names of the host's own zone.
func loadZone(name string) *time.Location {
	const areas = "Africa America Antarctica Arctic Asia Atlantic Australia Canada Etc Europe Indian Pacific US"
	if area, _, _ := strings.Cut(name, "/"); !slices.Contains(strings.Fields(areas), area) {
		return nil
	}
	zone, _ := time.LoadLocation(name)
	return zone
}
