package config

// Store says where runs are kept, if that is not in the state folder.
type Store struct {
	URLEnv string   `toml:"url_env"`
	Lease  Duration `toml:"lease"`
}

func (s Store) check() error { return checkVariable("store.url_env", s.URLEnv) }

// URL returns the database's. An unset variable is an error, since a replica that
// fell back on a store of its own would lose sight of the others' runs.
func (s Store) URL() (string, error) { return secretIn(s.URLEnv, "database's URL") }

// Variables lists those that may hold the database's password.
func (s Store) Variables() []string {
	if s.URLEnv == "" {
		return nil
	}
	return []string{s.URLEnv, "PGPASSWORD"}
}
