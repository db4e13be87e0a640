package identity_test

import (
	"reflect"
	"testing"

	"github.com/muster-fleet/muster/services/internal/runtime/identity"
)

func TestAReaderGivesNoCallerTheRightsOfTheOneBefore(t *testing.T) {
	const (
		admin   = `{"kind":"Client","name_tag":"ops","tags":["role:admin"],"id":1}`
		auditor = `{"kind":"Client","name_tag":"ops","tags":["role:auditor"],"id":1}`
	)
	var reader identity.Reader
	for _, header := range []string{"", admin, admin, auditor, admin, ""} {
		if got, want := reader.FromHeader(header), identity.FromHeader(header); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, want %+v", header, got, want)
		}
	}
}
