package provider

// Personal marks agents as working for the user of this machine, who expects of
// them what Claude Code would do. They take its names for models, and find agent
// types above their directory, in the user's own folder and in plugins.
//
// Leave it out for other people's runs, which must see none of that.
type Personal struct {
	// ClaudeDir is the user's Claude Code folder, usually ~/.claude. If it is
	// empty, none is read.
	ClaudeDir string
	// Workflow is the path of the workflow's file, if it has one. The plugin
	// that it sits in is found even if it is not installed.
	Workflow string
}
