package runs

import (
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

// marshal gives the same JSON as encoding/json. Every call makes six of these, and
// reflecting on all of an entry's fields would take longer than running the script.
// So the few that most entries have are written here, and any other entry the usual way.
func (s *storedEntry) marshal() []byte {
	rest := *s
	rest.Type, rest.Time, rest.Seq, rest.Label, rest.Phase, rest.Replayed, rest.Outcome, rest.Usage = "", time.Time{}, 0, "", nil, false, "", engine.Usage{}
	rest.Kind, rest.Key, rest.Question, rest.Cause, rest.From, rest.Options, rest.Unlabelled = "", "", "", "", "", nil, false
	rest.Data, rest.Event.Unlabelled = nil, false // which have no JSON
	if !reflect.ValueOf(rest).IsZero() {
		return jsontext.Marshal(*s)
	}

	o := make(object, 0, 192+len(s.Label)+len(s.Key)+len(s.Question)+len(s.Cause)+len(s.Options))
	o = append(o, `{"type":`...).quote(string(s.Type))
	o = append(s.Time.AppendFormat(append(o, `,"time":"`...), time.RFC3339Nano), '"')
	if s.Seq != 0 {
		o = strconv.AppendInt(o.member("seq"), int64(s.Seq), 10)
	}
	o = o.text("label", s.Label)
	if s.Phase != nil {
		o = o.member("phase").quote(*s.Phase)
	}
	o = o.flag("replayed", s.Replayed).text("outcome", string(s.Outcome))
	if s.Usage != (engine.Usage{}) {
		o = append(o.member("usage"), jsontext.Marshal(s.Usage)...)
	}
	o = o.text("kind", string(s.Kind)).text("key", s.Key).text("question", s.Question).text("cause", s.Cause).text("from", s.From)
	if s.Options != nil {
		o = append(o.member("options"), jsontext.Marshal(s.Options)...)
	}
	return append(o.flag("unlabelled", s.Unlabelled), '}')
}

// An object is the start of a JSON object, which has a member already.
type object []byte

func (o object) member(name string) object {
	return append(append(append(o, `,"`...), name...), `":`...)
}

func (o object) quote(text string) object {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
		return append(o, jsontext.Marshal(text)...)
	}
	return append(append(append(o, '"'), text...), '"')
}

func (o object) text(name, value string) object {
	if value == "" {
		return o
	}
	return o.member(name).quote(value)
}

func (o object) flag(name string, set bool) object {
	if !set {
		return o
	}
	return append(o.member(name), "true"...)
}
