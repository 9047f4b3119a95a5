// Package answer finds the structured value in what a model wrote as text.
package answer

import (
	"encoding/json"
	"errors"
	"strings"
)

var (
	errNone    = errors.New("the answer is not JSON")
	errSeveral = errors.New("the answer has several JSON values")
)

// JSON returns the value that text gives. That is all of it or, as models like
// to write, its one Markdown code block that holds JSON, or the object that
// follows some lines of prose. It never chooses between different values.
func JSON(text string) (json.RawMessage, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if strings.HasPrefix(text, "<think>") { // some servers leave the reasoning in, drafts and all
		_, text, _ = strings.Cut(text, "</think>")
		text = strings.TrimSpace(text)
	}
	if json.Valid([]byte(text)) {
		return json.RawMessage(text), nil
	}
	found := ""
	for _, part := range parts(text) {
		switch part = strings.TrimSpace(part); {
		case part == found || !json.Valid([]byte(part)):
		case found != "":
			return nil, errSeveral
		default:
			found = part
		}
	}
	if found == "" {
		return nil, errNone
	}
	return json.RawMessage(found), nil
}

const fence = "```"

// parts returns the code blocks of text, and what runs from the first { that
// opens a line after them to the end.
func parts(text string) (found []string) {
	if inline, ok := strings.CutPrefix(text, fence); ok && !strings.Contains(text, "\n") {
		return []string{strings.TrimPrefix(strings.Trim(inline, "`"), "json")}
	}
	block, bare, end := -1, -1, 0 // where the open block and the bare object start
	for line := range strings.Lines(text) {
		start, trimmed := end, strings.TrimSpace(line)
		end += len(line)
		switch {
		case block >= 0 && strings.HasSuffix(trimmed, fence):
			found, block = append(found, strings.TrimRight(text[block:end], "` \t\r\n")), -1
		case block >= 0:
		case strings.HasPrefix(trimmed, fence):
			if block = end; bare >= 0 {
				found, bare = append(found, text[bare:start]), -1
			}
		case bare < 0 && strings.HasPrefix(line, "{"):
			bare = start
		}
	}
	if open := max(block, bare); open >= 0 {
		found = append(found, text[open:])
	}
	return found
}
