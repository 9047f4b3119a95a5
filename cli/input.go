package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/corral-run/corral/engine"
	"github.com/corral-run/corral/internal/jsontext"
)

// loadWorkflow reads what an operand names: standard input for "-", a file, or
// else a saved workflow.
func (a *app) loadWorkflow(operand string, saved engine.Resolver, limits engine.Limits) (engine.Workflow, error) {
	name := operand
	if operand == "-" {
		name = "stdin"
	} else if isName(operand) {
		w, err := saved(a.ctx, operand)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("there is no file %q, and %w", operand, err)
		}
		return w, err
	}
	source, err := a.read(operand, limits.ScriptBytes)
	if err != nil {
		return engine.Workflow{}, err
	}
	return engine.Load(name, source)
}

// isName reports whether an operand is a bare word that names no file.
func isName(operand string) bool {
	if operand != filepath.Base(operand) {
		return false
	}
	info, err := os.Stat(operand)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir()
}

// fileOf is the file that an operand names, if it names one.
func fileOf(operand string) string {
	if operand == "-" || isName(operand) {
		return ""
	}
	return operand
}

// readArgs is readJSON for --args, which also takes plain words, as a string.
// Text that opens as JSON does is never taken so, since it is probably a slip.
func (a *app) readArgs(value string, limit int) (json.RawMessage, error) {
	args, err := a.readJSON("--args", value, limit, engine.ErrInvalidArgument)
	opening := strings.TrimLeft(value, "\ufeff \t\r\n'")
	if err != nil && utf8.ValidString(value) && value[0] != '@' && strings.IndexAny(opening, `{["“`) != 0 && !commented(opening) {
		return jsontext.Marshal(value), nil
	}
	return args, err
}

// commented reports whether text looks like JSON under a comment.
func commented(text string) bool {
	return (strings.HasPrefix(text, "//") || strings.HasPrefix(text, "/*") || strings.HasPrefix(text, "#")) &&
		strings.LastIndexAny(strings.TrimSpace(text), "}]") == len(strings.TrimSpace(text))-1
}

// readJSON returns the value of a flag that takes JSON or @FILE, or nil if it
// was not given. Text that is not JSON is an error with the given code.
func (a *app) readJSON(flag, value string, limit int, code engine.Code) (json.RawMessage, error) {
	if value == "" {
		return nil, nil
	}
	// "$(cat FILE)" brings the file's byte order mark along.
	text := []byte(strings.TrimPrefix(value, "\ufeff"))
	if path, ok := strings.CutPrefix(value, "@"); ok {
		var err error
		if text, err = a.read(path, limit); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		flag += " " + value
	}
	if !utf8.Valid(text) {
		return nil, engine.Errorf(code, "%s is not UTF-8 text", flag)
	}
	var raw json.RawMessage
	if err := json.Unmarshal(text, &raw); err != nil {
		return nil, engine.Errorf(code, "%s is not JSON: %s%w", flag, position(text, err), err)
	}
	return raw, nil
}

func position(text []byte, err error) string {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return ""
	}
	before := text[:max(syntax.Offset-1, 0)]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d: ", bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(line)+1)
}
