// Package dates reads dates as Date.parse does on Node, where the time zone is UTC.
//
// The standard defines only the ISO format. For anything else QuickJS guesses
// differently from Node, which is what scripts are written for.
package dates

import (
	"slices"
	"strings"
	"time"
)

// A parser collects the parts of a date, in the order in which they are written.
type parser struct {
	tokens
	iso       bool
	sawNumber bool

	date       []int // up to three numbers
	namedMonth int
	clock      []int // up to hours, minutes, seconds and milliseconds
	halfDay    token // am or pm

	zoned                       bool
	zoneSign                    int
	zoneHours, zoneMinutes      int
	zoneMinutesAreStillExpected bool
}

// Parse returns the milliseconds since 1970, or false if the text is no date.
func Parse(text string) (int64, bool) {
	p := parser{tokens: scan(text)}
	if !p.readISO() {
		return 0, false
	}
	p.sawNumber = len(p.date) > 0
	for p.peek() != "" {
		if !p.readLoose(p.next()) {
			return 0, false
		}
	}
	return p.instant()
}

// readISO reads as much as follows the ISO format. Once a T has begun the time,
// all the rest must follow it too.
func (p *parser) readISO() bool {
	switch first := p.peek(); {
	case first.hasDigits(4):
		p.date = []int{p.next().value()}
	case first.isSign() && len(p.tokens) > 1 && p.tokens[1].hasDigits(6):
		year := p.next().sign() * p.next().value()
		if year == 0 && first == "-" {
			return true
		}
		p.date = []int{year}
	default:
		return true
	}
	for _, most := range []int{12, 31} {
		if !p.skip("-") {
			break
		}
		n, ok := p.pair(1, most)
		if !ok {
			return true
		}
		p.date = append(p.date, n)
	}
	if p.skip("t") && (!p.readISOClock() || !p.readISOZone() || p.peek() != "") {
		return false
	}
	p.iso = p.peek() == ""
	return true
}

func (p *parser) readISOClock() bool {
	for i, most := range []int{24, 59, 59} {
		if i > 0 && !p.skip(":") {
			return i == 2
		}
		n, ok := p.pair(0, most)
		if !ok {
			return false
		}
		p.clock = append(p.clock, n)
	}
	if !p.skip(".") {
		return true
	}
	fraction := p.next()
	p.clock = append(p.clock, fraction.milliseconds())
	return fraction.isNumber() && (p.clock[0] < 24 || fraction.value() == 0)
}

func (p *parser) readISOZone() bool {
	if p.skip("z") || !p.peek().isSign() {
		return true
	}
	p.zoneSign = p.next().sign()
	if p.peek().hasDigits(4) {
		n := p.next().value()
		p.zoneHours, p.zoneMinutes = n/100, n%100
		return p.zoneHours < 24 && p.zoneMinutes < 60
	}
	var ok bool
	if p.zoneHours, ok = p.pair(0, 23); !ok || !p.skip(":") {
		return false
	}
	p.zoneMinutes, ok = p.pair(0, 59)
	return ok
}

// readLoose reads one token of a date in any other form, such as "Tue, 5 Mar 2024 2:03 PM EST".
func (p *parser) readLoose(t token) bool {
	isUTC := p.zoned && p.zoneHours == 0 && p.zoneMinutes == 0 && !p.zoneMinutesAreStillExpected
	switch {
	case t.isNumber():
		p.sawNumber = true
		return p.readNumber(t.value())
	case t.isWord():
		return p.readWord(t)
	case t.isSign() && (isUTC || len(p.clock) > 0):
		p.sawNumber = true
		return p.readOffset(t.sign())
	case t.isSign() || t == ")":
		return !p.sawNumber
	}
	return true
}

func (p *parser) readNumber(n int) bool {
	continuesClock := (len(p.clock) == 1 || len(p.clock) == 2) && n < 60 || len(p.clock) == 3 && n < 1000
	switch {
	case p.skip(":"):
		p.clock = append(p.clock, n)
		if p.skip(":") {
			p.clock = append(p.clock, 0)
			return len(p.clock) == 2
		}
		p.skip(".")
		return len(p.clock) <= 4
	case p.skip(".") && continuesClock:
		fraction := p.next()
		p.endClock(n, fraction.milliseconds())
		return fraction.isNumber()
	case p.zoneMinutesAreStillExpected && n < 60:
		p.zoneMinutes, p.zoneMinutesAreStillExpected = n, false
		return true
	case continuesClock:
		p.endClock(n)
		after := p.peek()
		return after == "" || after == " " || after == "z" || after.isSign()
	}
	p.date = append(p.date, n)
	p.skip("-")
	return len(p.date) <= 3
}

func (p *parser) endClock(last ...int) { p.clock = slices.Concat(p.clock, last, make([]int, 4))[:4] }

func (p *parser) readWord(word token) bool {
	if (word == "am" || word == "pm") && len(p.clock) > 0 {
		p.halfDay = word
		return true
	}
	for month := time.January; month <= time.December; month++ {
		if strings.HasPrefix(string(word), strings.ToLower(month.String()[:3])) {
			p.namedMonth = int(month)
			p.skip("-")
			return true
		}
	}
	if behind, ok := hoursBehind(word); ok && p.sawNumber {
		p.zoned, p.zoneSign, p.zoneHours, p.zoneMinutes, p.zoneMinutesAreStillExpected = true, -1, behind, 0, false
		return true
	}
	// Other words, such as the day of the week, may only come first.
	return !p.sawNumber && !p.peek().isNumber()
}

// hoursBehind says how far behind UTC a named zone is.
func hoursBehind(zone token) (int, bool) {
	switch zone {
	case "z", "ut", "utc", "gmt":
		return 0, true
	case "edt":
		return 4, true
	case "est", "cdt":
		return 5, true
	case "cst", "mdt":
		return 6, true
	case "mst", "pdt":
		return 7, true
	case "pst":
		return 8, true
	}
	return 0, false
}

func (p *parser) readOffset(sign int) bool {
	var digits token
	if p.peek().isNumber() {
		digits = p.next()
	}
	p.zoned, p.zoneSign, p.zoneHours, p.zoneMinutes = true, sign, digits.value(), 0
	if p.zoneMinutesAreStillExpected = p.peek() == ":"; p.zoneMinutesAreStillExpected {
		return true
	}
	if len(digits) > 2 {
		p.zoneHours, p.zoneMinutes = digits.value()/100, digits.value()%100
	}
	return 1 <= len(digits) && len(digits) <= 4
}

func isDay(n int) bool { return 1 <= n && n <= 31 }

// calendar decides which number is which. Those that are missing are 1.
func (p *parser) calendar() (year, month, day int) {
	n := append(p.date, 1, 1, 1) //nolint:gocritic // the padding is not part of the date
	switch yearFirst := p.iso || !isDay(n[0]); {
	case p.namedMonth != 0 && yearFirst:
		year, month, day = n[0], p.namedMonth, n[1]
	case p.namedMonth != 0:
		year, month, day = n[1], p.namedMonth, n[0]
	case yearFirst:
		year, month, day = n[0], n[1], n[2]
	default:
		year, month, day = n[2], n[0], n[1]
	}
	switch {
	case p.iso || year < 0:
	case year < 50:
		year += 2000
	case year < 100:
		year += 1900
	}
	return year, month, day
}

func (p *parser) instant() (int64, bool) {
	const (
		maxYear         = 300_000
		maxMilliseconds = 8.64e15
	)
	year, month, day := p.calendar()
	if len(p.date) == 0 || year > maxYear || month < 1 || month > 12 || !isDay(day) {
		return 0, false
	}
	p.endClock()
	hour, minute, second, milli := p.clock[0], p.clock[1], p.clock[2], p.clock[3]
	if p.halfDay != "" {
		if hour > 12 {
			return 0, false
		}
		if hour %= 12; p.halfDay == "pm" {
			hour += 12
		}
	}
	isMidnight := hour == 24 && minute+second+milli == 0
	if !isMidnight && (hour > 23 || minute > 59 || second > 59 || milli > 999) {
		return 0, false
	}
	offset := int64(p.zoneSign) * (int64(p.zoneHours)*60 + int64(p.zoneMinutes)) * 60_000
	at := time.Date(year, time.Month(month), day, hour, minute, second, milli*1e6, time.UTC).UnixMilli() - offset
	return at, -maxMilliseconds <= at && at <= maxMilliseconds
}
