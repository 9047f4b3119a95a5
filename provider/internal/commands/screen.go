package commands

import (
	"bytes"
	"io"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/corral-run/corral/internal/process"
	"github.com/corral-run/corral/internal/secret"
)

const (
	struck        = "[redacted]"
	patchLeftOut  = "[the changes are left out, since this file may hold secrets]\n"
	maxOutputLine = 64 << 20
)

// A screen passes git's output on, less the patches of secret files and any private key.
type screen struct {
	w io.Writer
	// prefix is the folder that the names in a patch may be relative to.
	prefix string
	// addresses says to strike the credentials in URLs.
	addresses bool

	partial, out []byte
	keys         secret.KeyLines
	// A patch begins with a "---" line, a "+++" line and an "@@" line. Nothing
	// else that git prints about a file is sure to start a line.
	headerLines int
	secretName  bool
	hiding      bool
}

func (s *screen) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(s.partial)+len(piece) > maxOutputLine {
			return 0, process.ErrTooLarge
		}
		if s.partial = append(s.partial, piece...); piece[len(piece)-1] == '\n' {
			s.endLine()
		}
	}
	return len(p), s.send()
}

func (s *screen) flush() error {
	if len(s.partial) > 0 {
		s.endLine()
	}
	return s.send()
}

func (s *screen) send() (err error) {
	if len(s.out) > 0 {
		_, err = s.w.Write(s.out)
		s.out = s.out[:0]
	}
	return err
}

func (s *screen) endLine() {
	line := s.partial
	s.partial = s.partial[:0]
	if s.hiding = s.hiding && strings.IndexByte(` +-@\`, line[0]) >= 0; s.hiding {
		return
	}
	switch {
	case bytes.HasPrefix(line, []byte("--- ")):
		s.headerLines, s.secretName = 1, s.namesSecret(line)
	case s.headerLines == 1 && bytes.HasPrefix(line, []byte("+++ ")):
		s.headerLines, s.secretName = 2, s.secretName || s.namesSecret(line)
	case s.headerLines == 2 && s.secretName && bytes.HasPrefix(line, []byte("@@")):
		s.headerLines, s.hiding, line = 0, true, []byte(patchLeftOut)
	default:
		s.headerLines = 0
	}
	if s.addresses {
		line = []byte(strikeAddresses(string(line)))
	}
	s.out = append(s.out, s.keys.Strike(line)...)
}

// namesSecret judges a line such as "+++ b/name", which may have no "b/".
func (s *screen) namesSecret(line []byte) bool {
	name := strings.TrimRight(string(line[len("--- "):]), "\t\n")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	_, bare, _ := strings.Cut(name, "/")
	return secret.IsPath(path.Join(s.prefix, name)) || secret.IsPath(path.Join(s.prefix, bare))
}

// credentials matches the user and password of a URL, and its query.
var credentials = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`://(?:\S*@)?([^\s?]*)(\?\S+)?`)
})

// strikeAddresses takes the credentials out of each URL. A token often stands where the user's name would.
func strikeAddresses(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return credentials().ReplaceAllStringFunc(text, func(url string) string {
		parts := credentials().FindStringSubmatch(url)
		user, query := strings.TrimSuffix(url[len("://"):], parts[1]+parts[2]), parts[2]
		if user != "" && user != "git@" {
			user = struck + "@"
		}
		if query != "" {
			query = "?" + struck
		}
		return "://" + user + parts[1] + query
	})
}
