package claude

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/provider/internal/workspace"
)

// The program's own searches can be kept from a file only by its name, so these
// stand in for them. They take the arguments that models know from those.
var (
	globTool = tool{
		Name:        "Glob",
		Description: "List the files that match a glob such as **/*.go. It skips secret files and what git ignores.",
		InputSchema: []byte(`{"type":"object","required":["pattern"],"properties":{"pattern":{"type":"string"},` + commonArguments + `}}`),
		Annotations: object{"readOnlyHint": true},
		run:         (*toolbox).glob,
	}
	grepTool = tool{
		Name:        "Grep",
		Description: "Find the lines that match a regular expression (RE2). It skips secret files and what git ignores.",
		InputSchema: []byte(`{"type":"object","required":["pattern"],"properties":{"pattern":{"type":"string"},` +
			`"glob":{"type":"string","description":"Only files like this, such as *.{c,h}."},` +
			`"output_mode":{"enum":["files_with_matches","content","count"],"description":"Default: files_with_matches."},` +
			`"-i":{"type":"boolean","description":"Ignore case."},` +
			`"-A":{"type":"integer","description":"Lines to show after each match."},"-B":{"type":"integer","description":"Before."},"-C":{"type":"integer","description":"Both."},` +
			commonArguments + `}}`),
		Annotations: object{"readOnlyHint": true},
		run:         (*toolbox).grep,
	}
)

const commonArguments = `"path":{"type":"string","description":"Default: the working directory."},` +
	`"head_limit":{"type":"integer","description":"The most lines to give."},"offset":{"type":"integer","description":"Lines to skip first."}`

func (b *toolbox) glob(ctx context.Context, args gjson.Result) (string, error) {
	out := newListing(args)
	pattern := strings.TrimPrefix(args.Get("pattern").Str, b.spec.Dir+"/")
	if err := b.files.Walk(ctx, args.Get("path").Str, pattern, out.add); err != nil {
		return "", err
	}
	return out.String(), nil
}

func (b *toolbox) grep(ctx context.Context, args gjson.Result) (string, error) {
	const maxPatternBytes = 4000
	expression := args.Get("pattern").Str
	if len(expression) > maxPatternBytes {
		return "", fmt.Errorf("the pattern is over %d bytes", maxPatternBytes)
	}
	if args.Get("-i").Bool() {
		expression = "(?i)" + expression
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return "", err
	}
	around := args.Get("-C").Int()
	s := search{
		files: b.files, out: newListing(args), mode: args.Get("output_mode").Str,
		before: cmp.Or(args.Get("-B").Int(), around), after: cmp.Or(args.Get("-A").Int(), around),
	}
	if err := b.files.Search(ctx, args.Get("path").Str, args.Get("glob").Str, pattern, s.found); err != nil {
		return "", err
	}
	s.finishFile()
	return s.out.String(), nil
}

// A search gathers the matches of one file at a time, and then lists them.
type search struct {
	files         *workspace.Workspace
	out           *listing
	mode          string
	before, after int64

	path    string
	matches []int // line numbers
}

func (s *search) found(path string, number int, text string) bool {
	if path != s.path {
		s.finishFile()
		s.path = path
	}
	if number == 0 { // the file was not searched
		return s.out.add(path + ": " + text)
	}
	s.matches = append(s.matches, number)
	return !s.out.full
}

func (s *search) finishFile() {
	switch {
	case len(s.matches) == 0:
	case s.mode == "content":
		s.quote()
	case s.mode == "count":
		s.out.add(fmt.Sprintf("%s:%d", s.path, len(s.matches)))
	default:
		s.out.add(s.path)
	}
	s.matches = s.matches[:0]
}

// quote lists the matches and the lines around them, marked as grep does.
func (s *search) quote() {
	content, _ := s.files.ReadFile(s.path) // if it has just gone, it has no lines
	next, previous := s.matches, 0
	for number, line := range workspace.Lines(content) {
		mark := "-"
		switch {
		case len(next) > 0 && next[0] == number:
			mark, previous, next = ":", number, next[1:]
		case len(next) > 0 && int64(next[0]-number) <= s.before:
		case previous > 0 && int64(number-previous) <= s.after:
		default:
			continue
		}
		const most = 500 // characters
		if short := fmt.Sprintf("%.*s", most, line); len(short) < len(line) {
			line = short + "[...]"
		}
		if !s.out.add(fmt.Sprint(s.path, mark, number, mark, line)) {
			return
		}
	}
}

// A listing is the part of a search's lines that was asked for and fits.
type listing struct {
	offset, limit int64
	seen          int64
	text          strings.Builder
	full          bool
}

func newListing(args gjson.Result) *listing {
	return &listing{offset: max(0, args.Get("offset").Int()), limit: args.Get("head_limit").Int()}
}

// add reports whether there was room for the line.
func (l *listing) add(line string) bool {
	l.full = l.full || l.limit > 0 && l.seen-l.offset >= l.limit || l.text.Len()+len(line) >= maxOutputBytes
	if l.full {
		return false
	}
	if l.seen++; l.seen > l.offset {
		l.text.WriteString(line + "\n")
	}
	return true
}

func (l *listing) String() string {
	if l.full {
		return fmt.Sprintf("%s[there is more, from offset %d]", &l.text, l.seen)
	}
	return cmp.Or(l.text.String(), "Nothing found.")
}
