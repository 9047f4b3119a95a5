// Package config reads the command line's configuration file, and finds the
// user's folders. Its errors name keys and lines but never quote a value, which
// could be a secret.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// Version is the format of the file. A file need not state it.
const Version = 1

const maxFileBytes = 1 << 20

// File is the configuration. Zero means the default.
type File struct {
	// Path is where it was read from, or "" if there was no file.
	Path string `toml:"-"`

	Version         Count               `toml:"version"`
	StateDir        string              `toml:"state_dir"`
	DefaultProvider string              `toml:"default_provider"`
	Limits          Limits              `toml:"limits"`
	Store           Store               `toml:"store"`
	Journal         Journal             `toml:"journal"`
	Audit           Audit               `toml:"audit"`
	Ralph           Ralph               `toml:"ralph"`
	Providers       map[string]Provider `toml:"providers"`

	Tools      map[string]Tool      `toml:"tools"`
	MCPServers map[string]MCPServer `toml:"mcp_servers"`

	Quota       Quota             `toml:"quota"`
	TenantQuota Quota             `toml:"tenant_quota"`
	HTTP        HTTP              `toml:"http"`
	Tenants     map[string]Tenant `toml:"tenants"`
}

// Journal says how long answers are kept for resuming.
type Journal struct {
	MaxAge  Duration `toml:"max_age"`
	MaxSize Size     `toml:"max_size"`
}

// Audit says how long the records of runs are kept, which hold no content.
type Audit struct {
	MaxAge  Duration `toml:"max_age"`
	MaxRuns Count    `toml:"max_runs"`
}

// Ralph sets up the loop.
type Ralph struct {
	MaxRounds Count `toml:"max_rounds"`
	// Retries is a pointer, since zero is a value of its own.
	Retries         *uint16  `toml:"retries"`
	MaxHandoffChars Count    `toml:"max_handoff_chars"`
	VerifyTimeout   Duration `toml:"verify_timeout"`
}

// Load reads the file at path. With no path it reads the user's, which need not
// exist. It never looks in the working directory: a cloned repository must not
// choose commands or endpoints.
func Load(path string) (*File, error) {
	optional := path == ""
	if optional {
		path = DefaultPath()
	}
	text, err := ReadTextFile(path, maxFileBytes)
	if optional && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)) {
		return &File{}, nil
	}
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := parse(text, absolute)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func parse(text []byte, path string) (*File, error) {
	f := &File{}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(f)
	if v := f.Version.Int64(); v > Version {
		return nil, fmt.Errorf("the file is of version %d, and this corral reads version %d", v, Version)
	}
	if err != nil {
		return nil, explain(err, text)
	}
	base := filepath.Dir(path)
	f.Path, f.StateDir = path, resolve(base, f.StateDir)
	return f, errors.Join(
		settleAll("providers", f.Providers, base, (*Provider).settle),
		f.checkDefaultProvider(),
		settleAll("tools", f.Tools, base, (*Tool).settle),
		settleAll("mcp_servers", f.MCPServers, base, (*MCPServer).settle),
		settleAll("tenants", f.Tenants, base, (*Tenant).settle),
		f.checkOwners(),
		f.HTTP.settle(base),
		f.Store.check())
}

// settleAll checks and completes each entry of a table.
func settleAll[T any](table string, entries map[string]T, base string, settle func(entry *T, name, base string) error) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		if name == "" {
			return fmt.Errorf("one of the %s has an empty name", table)
		}
		if err := settle(&entry, name, base); err != nil {
			return fmt.Errorf("%s.%s: %w", table, name, err)
		}
		entries[name] = entry
	}
	return nil
}

var (
	// The decoder's messages for a wrong type speak of Go's.
	wrongType = regexp.MustCompile(`^cannot (decode TOML|store) (an? )?([a-z -]+?) in`)
	// Its messages quote a value only if that looks like a number or a date.
	longNumber = regexp.MustCompile(`\S*\d{6}\S*`)
)

func explain(err error, text []byte) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var problems []string
		for _, e := range unknown.Errors {
			line, _ := e.Position()
			problems = append(problems, fmt.Sprintf("line %d: unknown key %s", line, strings.Join(e.Key(), ".")))
		}
		return errors.New(strings.Join(problems, "\n"))
	}
	e, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	message := longNumber.ReplaceAllString(strings.TrimPrefix(e.Error(), "toml: "), "…")
	if m := wrongType.FindStringSubmatch(message); m != nil {
		message = "wrong type of value (" + m[3] + ")"
	}
	line, column := e.Position()
	// The decoder names only the first byte of, say, a no-break space or a curly quote.
	rest := bytes.Split(text, []byte("\n"))[line-1][column-1:]
	if r, size := utf8.DecodeRune(rest); size > 1 {
		message = fmt.Sprintf("unexpected character %#U: outside strings and comments, use plain ASCII", r)
	}
	if key := e.Key(); len(key) > 0 {
		message = strings.Join(key, ".") + ": " + message
	}
	return fmt.Errorf("line %d, column %d: %s", line, column, message)
}

// Capitals only, so that a key pasted in the name's place is caught before a
// later message quotes it.
var variableName = regexp.MustCompile(`^([A-Z_][A-Z0-9_]*)?$`)

func checkVariable(key, name string) error {
	if !variableName.MatchString(name) {
		return fmt.Errorf("%s must be the name of an environment variable, in capitals, and not its value", key)
	}
	return nil
}
