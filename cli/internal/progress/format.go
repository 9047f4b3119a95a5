package progress

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/corral-run/corral/engine"
)

// Count gives "1 agent" or "1,200 agents".
func Count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return humanize.Comma(int64(n)) + " " + noun + "s"
}

// spent gives "1,200 tokens, $0.25", or as much of that as is known.
func spent(u engine.Usage) string {
	switch {
	case u.Total() == 0:
		return ""
	case u.Cost == 0:
		return Count(u.Total(), "token")
	}
	return Count(u.Total(), "token") + ", " + u.Cost.String()
}

// Duration rounds d to what a person would want to read.
func Duration(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
