package api_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-fleet/muster/events"
	"github.com/muster-fleet/muster/services/api"
)

func TestAmounts(t *testing.T) {
	const refused = -1
	for text, wanted := range map[api.Quantity]int64{
		"2": 2000, "0.5": 500, ".25": 250, "500m": 500, "5E-01": 500, "1.001": 1001,
		"0.0001": refused, "0.5m": refused, "1,5": refused, "-1": refused, "2 cores": refused, "NaN": refused, "1e99": refused, "500M": refused,
	} {
		if got, err := (api.Resources{CPU: text}).Parse("r"); (err != nil) != (wanted == refused) || err == nil && got.CPUMillis != wanted {
			t.Errorf("cpu %s: got %d, %v", text, got.CPUMillis, err)
		}
	}
	for text, wanted := range map[api.Quantity]int64{
		"512": 512, "256Mi": 256 << 20, "1.5GiB": 3 << 29, "2 GB": 2e9, "32gi": 32 << 30,
		"1,5 GB": refused, "-1Gi": refused, "lots": refused, "9Ei": refused, "1.2.3G": refused,
	} {
		if got, err := text.Bytes("size"); (err != nil) != (wanted == refused) || err == nil && got != wanted {
			t.Errorf("size %s: got %d, %v", text, got, err)
		}
	}
	for text, wanted := range map[api.Duration]time.Duration{
		"90s": 90 * time.Second, "7d": 7 * 24 * time.Hour, "1d12h": 36 * time.Hour,
		"5": refused, "0s": refused, "-1h": refused, "1d-1h": refused, "1d5": refused, "9999d": refused, "soon": refused,
	} {
		if got, err := text.Parse("for"); (err != nil) != (wanted == refused) || err == nil && got != wanted {
			t.Errorf("duration %s: got %s, %v", text, got, err)
		}
	}
}

// A spec that came back different from the log would make every later apply look like a change.
func TestASpecSurvivesTheLogUnchanged(t *testing.T) {
	words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 3)
	workloads := rapid.Custom(func(t *rapid.T) api.Workload {
		w := api.Workload{Name: "w", Ports: rapid.MapOfN(rapid.Just("http"), rapid.Just[api.Quantity]("auto"), 0, 1).Draw(t, "ports")}
		w.Conflicts, w.Spread, w.ExclusionTags = words.Draw(t, "conflicts"), words.Draw(t, "spread"), words.Draw(t, "tags")
		w.MaxPer = rapid.MapOfN(rapid.Just("rack"), rapid.IntRange(1, 3), 0, 1).Draw(t, "maxPer")
		w.Run = &api.Run{Image: "i", Command: words.Draw(t, "command"), Env: rapid.MapOfN(rapid.Just("A"), rapid.StringMatching(`[^\x00]*`), 0, 1).Draw(t, "env")}
		return w
	})
	for seed := range 200 {
		spec, err := workloads.Example(seed).Spec()
		var stored events.WorkloadSpec
		encoded, _ := json.Marshal(spec)
		if err != nil || json.Unmarshal(encoded, &stored) != nil || !reflect.DeepEqual(spec, stored) {
			t.Fatalf("seed %d: %v: %+v came back as %+v", seed, err, spec, stored)
		}
	}
}

func TestANameThatPassesIsSafeInASubjectAndAPath(t *testing.T) {
	names, passed := rapid.StringOfN(rapid.SampledFrom([]rune("aZ9.-_@:/*> \n\x1bé")), 0, 5, -1), 0
	for seed := range 3000 {
		name := names.Example(seed)
		if _, err := (api.Workload{Name: name}).Spec(); err != nil {
			continue
		}
		if passed++; strings.ContainsAny(name, "/*> \n\x1b") || strings.Contains(fmt.Sprint(".", name, "."), "..") {
			t.Errorf("%q passed", name)
		}
	}
	if passed == 0 {
		t.Error("no name passed")
	}
}
