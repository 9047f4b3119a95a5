package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A Value is a positive setting that is spelled the same in the file and as a
// flag. The zero Value is unset: a zero that was typed is refused, since it
// could mean none, no limit or the default.
type Value[T unit[T]] struct{ n T }

type (
	// Count is a whole number.
	Count = Value[count]
	// Size is a number of bytes.
	Size = Value[size]
	// Duration is a length of time.
	Duration = Value[duration]
)

type unit[T any] interface {
	~int64
	parse(text string) (T, error)
	// describe gives the unit's name in help, and what to tell whoever got it wrong.
	describe() (name, want string)
}

// Set reads text. Its error never quotes it.
func (v *Value[T]) Set(text string) error {
	n, err := v.n.parse(strings.TrimSpace(text))
	if err != nil || n <= 0 {
		_, want := v.n.describe()
		return errors.New("want " + want)
	}
	v.n = n
	return nil
}

// UnmarshalText is Set for the file, where an error of this type gets a line number.
func (v *Value[T]) UnmarshalText(text []byte) error {
	if err := v.Set(string(text)); err != nil {
		return unstable.NewParserError(text, "%s", err)
	}
	return nil
}

// Type names the unit in help.
func (v *Value[T]) Type() string {
	name, _ := v.n.describe()
	return name
}

func (v *Value[T]) String() string { return strconv.FormatInt(v.Int64(), 10) }

// Int64 is the value, or zero if it is unset.
func (v Value[T]) Int64() int64 { return int64(v.n) }

// Int is Int64, or the largest int if that is less.
func (v Value[T]) Int() int { return int(min(v.Int64(), math.MaxInt)) }

// Duration is Int64 for a [Duration].
func (v Value[T]) Duration() time.Duration { return time.Duration(v.n) }

type count int64

func (count) describe() (string, string) { return "N", "a whole number of at least 1" }

func (count) parse(text string) (count, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	return count(n), err
}

type size int64

func (size) describe() (string, string) { return "SIZE", "a size above zero, such as 256MiB or 1GB" }

func (size) parse(text string) (size, error) {
	if strings.Contains(text, ",") { // humanize would read 1,5GB as 15GB
		return 0, strconv.ErrSyntax
	}
	n, err := humanize.ParseBytes(strings.ReplaceAll(text, "_", ""))
	return size(n), err // too large is negative
}

type duration int64

func (duration) describe() (string, string) {
	return "D", "a time above zero with its unit, such as 500ms, 90s, 1h30m or 30d"
}

func (duration) parse(text string) (duration, error) {
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 16)
		return duration(n) * duration(24*time.Hour), err
	}
	d, err := time.ParseDuration(text)
	return duration(d), err
}
