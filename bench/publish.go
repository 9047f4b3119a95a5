package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

const (
	reportFile = "performance.json"
	chartFile  = "performance.svg"
	pageFile   = "performance.md"
)

func load(dir string) (r report, err error) {
	data, err := os.ReadFile(filepath.Join(dir, reportFile))
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && r.Version != reportVersion {
		err = fmt.Errorf("%s is version %d of the report, and this program reads version %d", reportFile, r.Version, reportVersion)
	}
	return r, err
}

func (r report) publish(dir string) error {
	files, err := r.files(dir)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return err
}

// files returns what the published files should hold, by name.
func (r report) files(dir string) (map[string]string, error) {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return nil, err
	}
	page, err := os.ReadFile(filepath.Join(dir, pageFile))
	if err != nil {
		return nil, err
	}
	return map[string]string{reportFile: string(data) + "\n", chartFile: r.chart(), pageFile: r.fill(string(page))}, nil
}

// generated finds the parts of the page that come from the report. The rest is written by hand.
var generated = regexp.MustCompile(`(?s)<!-- bench: (\w+) -->.*?<!-- end -->`)

func (r report) fill(page string) string {
	return generated.ReplaceAllStringFunc(page, func(part string) string {
		name := generated.FindStringSubmatch(part)[1]
		switch name {
		case "machine":
			part = "Measured on: " + r.Machine + ".\n"
		case "goals":
			part = r.goalTable() + "\n" + r.misses()
		default:
			part = r.table(name)
		}
		return "<!-- bench: " + name + " -->\n\n" + part + "\n<!-- end -->"
	})
}
