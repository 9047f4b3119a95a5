package commands

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	maxLineBytes = 128 << 10
	// maxStatements bounds how many processes a line can have at once.
	maxStatements = 400
)

// unknown stands for the part of a word that only running the line can tell.
const unknown = "\ufffc"

func isUnknown(word string) bool { return strings.Contains(word, unknown) }

func unreadable(why string) error {
	return &Refusal{Reason: "the line cannot be checked: " + why, Note: "an agent was refused a command line that could not be parsed"}
}

func parseLine(line string) (*syntax.File, error) {
	const maxBrackets = 2000 // the parser's stack grows with their nesting
	if len(line) > maxLineBytes || strings.Count(line, "(")+strings.Count(line, "{") > maxBrackets {
		return nil, unreadable("it is too long")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, unreadable(fmt.Sprintf("%.200s", err))
	}
	return file, nil
}

// parse returns the statements of a line, if the policy allows all that can be seen in it.
func (p Policy) parse(line string) ([]*syntax.Stmt, error) {
	if p.None() {
		return nil, &Refusal{Reason: p.Describe(), Note: "an agent was refused a command, since its tools or disallowedTools rule out all of them"}
	}
	if p.wholeShell() {
		return nil, p.checkDeniedIn(line, 0)
	}
	file, err := parseLine(line)
	if err != nil {
		return nil, err
	}
	statements := 0
	for node := range syntax.Preorder(file) {
		if _, ok := node.(*syntax.Stmt); ok {
			statements++
		}
		if statements > maxStatements {
			return nil, unreadable("it has too many commands")
		}
		if err := p.checkNode(node); err != nil {
			return nil, err
		}
	}
	return file.Stmts, nil
}

// checkNode allows only the syntax that [shell] runs.
func (p Policy) checkNode(node syntax.Node) error {
	supported := false
	switch n := node.(type) {
	case *syntax.File, *syntax.BinaryCmd, *syntax.Subshell, *syntax.Block, *syntax.IfClause, *syntax.WordIter,
		*syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		supported = true
	case *syntax.Stmt:
		supported = !n.Background
	case *syntax.ForClause:
		supported = !n.Select
	case *syntax.CmdSubst:
		supported = !n.TempFile && !n.ReplyVar
	case *syntax.Assign:
		supported = !n.Append && n.Index == nil && n.Array == nil
	case *syntax.ParamExp:
		supported = !n.Excl && n.Index == nil && n.Slice == nil && n.Repl == nil &&
			(n.Exp == nil || n.Exp.Op == syntax.DefaultUnset || n.Exp.Op == syntax.DefaultUnsetOrNull)
	case *syntax.Redirect:
		return checkRedirect(n)
	case *syntax.CallExpr:
		if len(n.Args) == 0 {
			return nil // it sets variables of the line, which no command inherits
		}
		_, err := p.judge(staticArgs(n))
		return err
	}
	if !supported {
		return needsShell("shell syntax", "the shell syntax at %s is not allowed; write plain commands, joined by &&, ||, ; or |", node.Pos())
	}
	return nil
}

func checkRedirect(r *syntax.Redirect) error {
	target, ok := staticWord(r.Word), false
	switch r.Op {
	case syntax.DplOut:
		ok = target == "1" || target == "2"
	case syntax.RdrOut, syntax.AppOut, syntax.RdrAll, syntax.AppAll, syntax.RdrIn:
		ok = target == "/dev/null" || target == os.DevNull
	case syntax.Hdoc, syntax.WordHdoc:
		ok = r.N == nil
	}
	if !ok || r.N != nil && (r.Op == syntax.RdrIn || r.N.Value != "1" && r.N.Value != "2") {
		return needsShell("a redirect", "a redirect to or from a file is not allowed; output comes back to you, and 2>&1 and 2>/dev/null work")
	}
	return nil
}

// staticArgs returns the words of a command, with any NAME=value words in front.
func staticArgs(call *syntax.CallExpr) (args []string) {
	for _, assign := range call.Assigns {
		args = append(args, assign.Name.Value+"="+staticWord(assign.Value))
	}
	for _, word := range call.Args {
		args = append(args, staticWord(word))
	}
	return args
}

// staticWord takes the quoting off a word, which may be nil, and expands nothing.
func staticWord(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	var text strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			escaped := false
			for _, c := range []byte(part.Value) {
				if escaped = !escaped && c == '\\'; !escaped {
					text.WriteByte(c)
				}
			}
		case *syntax.SglQuoted:
			text.WriteString(unquote(part))
		case *syntax.DblQuoted:
			parts := slices.Clone(part.Parts)
			for i := range parts {
				if _, ok := parts[i].(*syntax.Lit); !ok {
					parts[i] = &syntax.Lit{Value: unknown}
				}
			}
			text.WriteString(unquote(&syntax.DblQuoted{Parts: parts}))
		default:
			text.WriteString(unknown)
		}
	}
	return text.String()
}

func unquote(part syntax.WordPart) string {
	text, err := expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{part}})
	if err != nil {
		return unknown
	}
	return text
}
