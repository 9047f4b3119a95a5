package engine

import (
	"bytes"
	"cmp"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/corral-run/corral/internal/header"
)

// Load reads the text of a workflow file, which is UTF-8 and may have a byte
// order mark, CRLF line ends and a #! line.
//
// A file that opens with an `export const meta` header is in the [ClaudeCode]
// dialect; the header is read as data, and nothing runs. Any other is a
// [Standard] body, and is named after name, its file. Lines and columns of the
// script are those of the file. Errors are [*Error].
func Load(name string, source []byte) (Workflow, error) {
	script, err := scriptText(source)
	if err != nil {
		return Workflow{}, err
	}
	if !header.Present(script) {
		name = cmp.Or(strings.TrimSpace(fileStem(name)), "workflow")
		return Workflow{Meta: Meta{Name: name, Description: "The workflow " + name}, Script: script}, nil
	}
	head, err := header.Read(script)
	if err != nil {
		return Workflow{}, Errorf(ErrMetaInvalid, "%w", err)
	}
	meta, err := ParseMeta(head.Meta, ClaudeCode)
	if err != nil {
		return Workflow{}, err
	}
	return Workflow{Meta: meta, Script: head.Script, Dialect: ClaudeCode}, nil
}

func fileStem(path string) string {
	_, file := filepath.Split(path)
	return strings.TrimSuffix(file, filepath.Ext(file))
}

// scriptText removes what editors and shells add to a script.
func scriptText(source []byte) (string, error) {
	if bytes.HasPrefix(source, []byte{0xff, 0xfe}) || bytes.HasPrefix(source, []byte{0xfe, 0xff}) ||
		bytes.Contains(source[:min(len(source), 2)], []byte{0}) {
		return "", Errorf(ErrScriptParse, "the file is UTF-16; save it as UTF-8")
	}
	text := strings.TrimPrefix(string(source), "\ufeff")
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	if !utf8.ValidString(text) {
		for i, line := range strings.Split(text, "\n") {
			if !utf8.ValidString(line) {
				return "", Errorf(ErrScriptParse, "line %d is not valid UTF-8; save the file as UTF-8", i+1)
			}
		}
	}
	if rest, ok := strings.CutPrefix(text, "#!"); ok {
		text = "//" + rest
	}
	return text, nil
}
