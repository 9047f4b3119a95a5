package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/corral-run/corral/internal/wtf8"
)

// Meta describes a workflow. It is data for people and listeners, and the
// script does not see it.
type Meta struct {
	Name        string  `json:"name"`
	Description string  `json:"description"`
	WhenToUse   string  `json:"whenToUse,omitzero"`
	Phases      []Phase `json:"phases,omitzero"`
}

// Phase announces a phase that the script means to enter. Only Title is required.
type Phase struct {
	Title    string `json:"title"`
	Detail   string `json:"detail,omitzero"`
	Provider string `json:"provider,omitzero"`
	Model    string `json:"model,omitzero"`
}

const (
	maxMetaBytes  = 1 << 20
	maxViolations = 50
)

// ParseMeta reads meta from JSON. It reports every violation at once, as one
// META_INVALID [*Error].
func ParseMeta(data []byte, dialect Dialect) (Meta, error) {
	rules, err := dialect.rules()
	switch {
	case err != nil:
		return Meta{}, err
	case len(data) > maxMetaBytes:
		return Meta{}, errMetaSize()
	case !json.Valid(data):
		return Meta{}, Errorf(ErrMetaInvalid, "meta must be a JSON object with a name and a description")
	}
	var m Meta
	var phases gjson.Result
	r := metaReader{lenient: rules.lenient}
	r.object("meta", gjson.ParseBytes(data), []metaField{
		{"name", &m.Name, nil}, {"description", &m.Description, nil}, {"whenToUse", &m.WhenToUse, nil}, {"phases", nil, &phases},
	}, 2)
	if phases.IsArray() {
		m.Phases = r.phases(phases.Array())
	} else if phases.Exists() {
		r.add("meta.phases must be an array")
	}
	return m, r.err()
}

func errMetaSize() error { return Errorf(ErrMetaInvalid, "meta is over %d bytes", maxMetaBytes) }

// A metaField is where to put a string, or else any value.
type metaField struct {
	key  string
	text *string
	raw  *gjson.Result
}

type metaReader struct {
	violations
	lenient bool
}

func (r *metaReader) phases(list []gjson.Result) []Phase {
	phases := make([]Phase, len(list))
	for i, value := range list {
		p := &phases[i]
		if r.lenient && value.Type == gjson.String && value.Str != "" {
			p.Title = value.Str
			continue
		}
		r.object(fmt.Sprintf("meta.phases[%d]", i), value, []metaField{
			{"title", &p.Title, nil}, {"detail", &p.Detail, nil}, {"provider", &p.Provider, nil}, {"model", &p.Model, nil},
		}, 1)
	}
	return phases
}

// object reads the fields of one object, of which the first few are required.
func (r *metaReader) object(path string, object gjson.Result, fields []metaField, required int) {
	if !object.IsObject() {
		r.add("%s must be an object", path)
		return
	}
	for key, value := range object.ForEach {
		i := slices.IndexFunc(fields, func(f metaField) bool { return f.key == key.Str })
		switch {
		case i >= 0 && fields[i].raw != nil:
			*fields[i].raw = value
		case i >= 0 && value.Type == gjson.String:
			*fields[i].text = wtf8.Unquote(value.Raw)
		case r.lenient, 0 <= i && i < required: // the latter is reported below
		case i >= 0:
			r.add("%s.%s must be a string", path, key.Str)
		default:
			r.add("%s.%.80s is not a field; the fields are %s", path, key.Str, keysOf(fields))
		}
	}
	for _, f := range fields[:required] {
		r.require(*f.text, "%s.%s", path, f.key)
	}
}

func keysOf(fields []metaField) string {
	var keys []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	return strings.Join(keys, ", ")
}

func (m Meta) check() error {
	var v violations
	v.require(m.Name, "meta.name")
	v.require(m.Description, "meta.description")
	size := len(m.Name) + len(m.Description) + len(m.WhenToUse)
	for i, p := range m.Phases {
		v.require(p.Title, "meta.phases[%d].title", i)
		size += len(p.Title) + len(p.Detail) + len(p.Provider) + len(p.Model)
	}
	if size > maxMetaBytes {
		return errMetaSize()
	}
	return v.err()
}

func (m Meta) clone() Meta {
	m.Phases = slices.Clone(m.Phases)
	return m
}

type violations struct {
	list  []string
	count int
}

func (v *violations) add(format string, args ...any) {
	if v.count++; v.count <= maxViolations {
		v.list = append(v.list, fmt.Sprintf(format, args...))
	}
}

func (v *violations) require(text, pathFormat string, args ...any) {
	if text == "" {
		v.add(pathFormat+" must be a non-empty string", args...)
	}
}

func (v *violations) err() error {
	if v.count == 0 {
		return nil
	}
	if v.count > maxViolations {
		v.list = append(v.list, fmt.Sprintf("and %d more", v.count-maxViolations))
	}
	return Errorf(ErrMetaInvalid, "%s", strings.Join(v.list, "; "))
}
