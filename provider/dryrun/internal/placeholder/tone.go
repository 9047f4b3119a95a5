package placeholder

import (
	"slices"
	"strings"
	"unicode"
)

// A schema does not say which answer lets a script go on to its next stage, but
// its names usually do. A wrong guess only makes for a shorter rehearsal.
const (
	goodWords = " accept accepted approve approved clean complete completed confirmed converged correct done fixed go good" +
		" green keep lgtm merged ok pass passed passing proceed ready real resolved ship succeeded success supported" +
		" true upheld valid verified yes "
	badWords = " abort aborted again ambiguous block blocked blocker blockers blocking broken changes conflict conflicts" +
		" continue dirty duplicate error errors escalate exit fail failed failing failure failures false fatal halt" +
		" incomplete invalid missing more need needs null refuted regression regressions reject rejected remaining" +
		" retry revise skip skipped stale stuck violations "
	negations    = " no non not without zero "
	failureWords = " abort blocked blocker error errors failure fatal halt skip skipped "
	indexWords   = " idx index indexes indices "
	scoreWords   = " confidence coverage grade overall quality rating score scores "
)

// words splits an identifier in any of the usual styles.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name[:min(len(name), 60)] {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func anyIn(list string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(list, " "+word+" ") })
}

// goodness is 1 for a name that reads as good news, -1 for bad news, and otherwise 0.
func goodness(name string) (score int) {
	parts := words(name)
	switch {
	case anyIn(badWords, parts):
		score = -1
	case anyIn(goodWords, parts):
		score = 1
	}
	if anyIn(negations, parts) {
		return -score
	}
	return score
}

func soundsBad(name string) bool         { return goodness(name) < 0 }
func soundsLikeFailure(name string) bool { return anyIn(failureWords, words(name)) }
func soundsLikeScore(name string) bool   { return anyIn(scoreWords, words(name)) }
func soundsLikeIndex(name string) bool   { return anyIn(indexWords, words(name)) }
