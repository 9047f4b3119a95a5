package secret

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// FilePatterns match the files and folders that hold credentials, at any depth
// and in any case. A pattern is lower case, has one or more parts, and uses only
// the wildcard *, which does not match a slash. All that is below a folder that
// matches is secret too.
var FilePatterns = slices.Concat(
	// Environment files.
	strings.Fields(`.env* *.env .flaskenv .dev.vars .dev.vars.* .renviron
		*.env.local *.env.dev *.env.development *.env.prod *.env.production *.env.staging env.local env.production local.settings.json`),
	// Private keys, key stores and password stores.
	strings.Fields(`*.pem *.key *.p8 *.pk8 *.p12 *.pkcs12 *.pfx *.ppk *.jks *.jceks *.keystore *.keytab *.kdbx *.keychain *.keychain-db *.ovpn
		id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_rsa_* id_ed25519_* ssh_host_*_key secring.gpg key.properties keystore.properties
		.ssh .gnupg .password-store .local/share/keyrings sops/age/keys.txt`),
	// The logins of version control, package managers and databases, and the histories where passwords are typed.
	strings.Fields(`.netrc _netrc .authinfo .git-credentials .config/git/credentials .npmrc .yarnrc.yml .pypirc .dockercfg .dockerconfigjson
		.cargo/credentials .gem/credentials .bundle/config .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties
		.composer/auth.json composer/auth.json pypoetry/auth.toml containers/auth.json .nuget/nuget.config nuget/nuget.config
		.pgpass pgpass.conf .pg_service.conf .my.cnf .mylogin.cnf .dbt/profiles.yml .htpasswd .htdigest .msmtprc .sentryclirc
		.bash_history .zsh_history .psql_history .mysql_history`),
	// Clouds and their tools.
	strings.Fields(`.aws .azure .kube .oci .gsutil .aliyun .boto .s3cfg .passwd-s3fs rclone.conf .databrickscfg .snowflake .snowsql
		.docker/config.json .config/gh .config/hub .config/glab-cli .config/gcloud .config/doctl .config/op .config/stripe .config/hcloud
		.config/configstore .config/github-copilot .fly/config.yml .netlify/config.json .cloudflared .vault-token .vault_pass .vault_pass.txt .vault-pass .vault_password
		kubeconfig kubeconfig.yaml kubeconfig.yml kubeconfig.json *.kubeconfig *-kubeconfig *_kubeconfig *-kubeconfig.yaml kubeconfig-*.yaml
		*.tfstate *.tfstate.* *.tfvars *.tfvars.json .terraformrc terraform.rc credentials.tfrc.json *.publishsettings`),
	// Coding agents and model hubs.
	strings.Fields(`.codex/auth.json .claude.json .gemini/oauth_creds.json opencode/auth.json huggingface/token .huggingface/token huggingface/stored_tokens kaggle.json`),
	// Service accounts and OAuth clients.
	strings.Fields(`client_secret*.json service-account*.json service_account*.json serviceaccount*.json *-service-account.json *_service_account.json
		*firebase-adminsdk*.json *-key.json *_credentials.json *-credentials.json token.pickle`),
	// Data that is named for what it holds. Source code and packages of these names are not secret.
	strings.Fields(`.secret .secrets .secrets.* .credentials .credentials.* *.secret *.secrets`),
	dataFiles("secret", "secrets", "secrets.*", "*.secrets", "credentials"),
)

func dataFiles(stems ...string) (patterns []string) {
	for _, stem := range stems {
		for extension := range strings.FieldsSeq("json yaml yml toml ini cfg conf properties xml csv txt") {
			patterns = append(patterns, stem+"."+extension)
		}
	}
	return patterns
}

// backupSuffixes are what editors and people add to the name of a copy.
var backupSuffixes = []string{"~", "#", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".swo", ".swn"}

// harmlessSuffixes mark templates, which show what a secret file would hold, public keys and source code.
var harmlessSuffixes = []string{".example", "-example", "_example", ".sample", "-sample", "_sample", ".template", "-template", "_template", ".pub", ".d.ts"}

// IsPath reports whether a path is, or leads through, a file or folder that holds credentials.
func IsPath(name string) bool {
	name = path.Clean("/" + strings.ToLower(filepath.ToSlash(name)))
	end := 0
	for part := range strings.SplitSeq(name[1:], "/") {
		if isName(name[:end+1], strings.TrimRight(part, ". ")) { // Windows ignores these
			return true
		}
		end += 1 + len(part)
	}
	return false
}

// isName tries name, and then the name of each file that it could be a backup of.
// The parent is the path of its folder, with a slash at each end.
func isName(parent, name string) bool {
	for !slices.ContainsFunc(harmlessSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }) {
		if patterns().match(parent, name) {
			return true
		}
		i := slices.IndexFunc(backupSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
		if i < 0 {
			break
		}
		name = strings.TrimSuffix(name, backupSuffixes[i])
		// Vim puts a dot in front of the name, and Emacs a hash.
		if len(name) > 1 && (name[0] == '.' || name[0] == '#') && patterns().match(parent, name[1:]) {
			return true
		}
	}
	return false
}

// A matcher is [FilePatterns], arranged to judge every path of a large repository quickly.
type matcher struct {
	// folders says, for each exact name, how the path of its folder must end.
	folders map[string][]string
	// A glob is filed under its first byte, or if that is a wildcard, under its last.
	byFirst, byLast [256][]glob
	others          []glob
}

// A glob has its longest fixed piece at hand, which rules out most names cheaply.
type glob struct{ pattern, piece string }

var patterns = sync.OnceValue(func() *matcher {
	m := &matcher{folders: map[string][]string{}}
	for _, pattern := range FilePatterns {
		g := glob{pattern, slices.MaxFunc(strings.Split(pattern, "*"), func(a, b string) int { return len(a) - len(b) })}
		switch first, last := pattern[0], pattern[len(pattern)-1]; {
		case g.piece == pattern:
			folder, name := path.Split(pattern)
			m.folders[name] = append(m.folders[name], "/"+folder)
		case first != '*':
			m.byFirst[first] = append(m.byFirst[first], g)
		case last != '*':
			m.byLast[last] = append(m.byLast[last], g)
		default:
			m.others = append(m.others, g)
		}
	}
	return m
})

func (m *matcher) match(parent, name string) bool {
	inFolder := func(folder string) bool { return strings.HasSuffix(parent, folder) }
	matches := func(g glob) bool {
		if !strings.Contains(name, g.piece) {
			return false
		}
		matched, _ := path.Match(g.pattern, name)
		return matched
	}
	return name != "" && (slices.ContainsFunc(m.folders[name], inFolder) || slices.ContainsFunc(m.byFirst[name[0]], matches) ||
		slices.ContainsFunc(m.byLast[name[len(name)-1]], matches) || slices.ContainsFunc(m.others, matches))
}

// privateKey needs key material after the header, so that code which only
// mentions the header can still be read.
var privateKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?s:.){5,160}?[A-Za-z0-9+/]{48}`)
})

// HasPrivateKey reports whether content holds a private key in PEM form.
func HasPrivateKey(content []byte) bool { return privateKey().Match(content) }
