package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster-fleet/muster/cmd/muster/internal/manifest"
	"github.com/muster-fleet/muster/services/api"
)

const settingsHelp = `

Each flag is also a variable (--http-port is MUSTER_HTTP_PORT) and a key of the --config file. A flag beats a variable, and that the file.`

// takeSettings lets variables and a file set the flags that the command line leaves out.
func takeSettings(cmd *cobra.Command) {
	file := cmd.Flags().String("config", "", "a YAML `FILE` of settings, named like these flags")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		flags := cmd.Flags()
		flags.VisitAll(func(flag *pflag.Flag) {
			name := "MUSTER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			if value := strings.TrimSpace(os.Getenv(name)); value != "" && !flag.Changed && flag.Name != "help" {
				err = cmp.Or(err, set(flags, flag, name, value))
			}
		})
		if err != nil || *file == "" {
			return err
		}
		return readSettings(flags, *file)
	}
}

func readSettings(flags *pflag.FlagSet, path string) error {
	settings, err := manifest.ReadSettings(path)
	if err != nil {
		return err
	}
	// heartbeat-timeout, heartbeat_timeout and heartbeatTimeout are one key.
	fold := func(key string) string { return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(key)) }
	known, given := map[string]*pflag.Flag{}, map[*pflag.Flag]int{}
	flags.VisitAll(func(flag *pflag.Flag) { known[fold(flag.Name)] = flag })
	for _, s := range settings {
		flag := known[fold(s.Key)]
		if flag == nil || flag.Name == "config" || flag.Name == "help" {
			return s.Blame(api.Refuse(api.Invalid, "unknown setting %.80q", s.Key).WithHint("the settings are the flags that --help lists"))
		}
		if first, twice := given[flag]; twice {
			return s.Blame(api.Refuse(api.Invalid, "%s: also given on line %d", s.Key, first).WithHint("keep one"))
		}
		// These flags take their several URLs as one word.
		if (flag.Name == "server" || flag.Name == "nats") && len(s.Values) > 1 {
			s.Values = []string{strings.Join(s.Values, ",")}
		}
		list, isList := flag.Value.(pflag.SliceValue)
		if !isList && len(s.Values) != 1 {
			return s.Blame(api.Refuse(api.Invalid, "%s: got a list", s.Key).WithHint("give one value"))
		}
		if given[flag] = s.Line; flag.Changed {
			continue
		}
		// An empty list means none, not the default.
		if isList {
			_ = list.Replace(nil)
		}
		for _, value := range s.Values {
			if err := set(flags, flag, s.Key, value); err != nil {
				return s.Blame(err)
			}
		}
	}
	return nil
}

func set(flags *pflag.FlagSet, flag *pflag.Flag, name, value string) error {
	if truth, known := manifest.ParseBool(value); known && flag.Value.Type() == "bool" {
		value = strconv.FormatBool(truth)
	}
	if flags.Set(flag.Name, value) == nil {
		return nil
	}
	wanted := map[string]string{"bool": "true or false", "int": "a whole number", "duration": "a length of time, such as 15s"}[flag.Value.Type()]
	return api.Refuse(api.Invalid, "%s: got %.80q", name, value).WithHint("give %s", cmp.Or(wanted, fmt.Sprintf("what --%s takes", flag.Name)))
}
