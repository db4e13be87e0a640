package client

import (
	"context"
	"slices"

	"github.com/muster-fleet/muster/services/api"
)

// Hosts returns every host that the query chooses. Like each query, it reflects every command acknowledged before it.
func (c *Client) Hosts(ctx context.Context, q api.Query) ([]api.HostView, error) {
	return collect[api.HostView](ctx, c, api.QueryHosts, &q, &q.Paging)
}

// Workloads returns every workload that the query chooses.
func (c *Client) Workloads(ctx context.Context, q api.Query) ([]api.WorkloadView, error) {
	return collect[api.WorkloadView](ctx, c, api.QueryWorkloads, &q, &q.Paging)
}

// Placements returns every placement that the query chooses.
func (c *Client) Placements(ctx context.Context, q api.Query) ([]api.PlacementView, error) {
	return collect[api.PlacementView](ctx, c, api.QueryPlacements, &q, &q.Paging)
}

// Holds returns the holds on every host that the query chooses.
func (c *Client) Holds(ctx context.Context, q api.Query) ([]api.Hold, error) {
	return collect[api.Hold](ctx, c, api.QueryHolds, &q, &q.Paging)
}

// Volumes returns every volume that the query chooses.
func (c *Client) Volumes(ctx context.Context, q api.Query) ([]api.VolumeView, error) {
	return collect[api.VolumeView](ctx, c, api.QueryVolumes, &q, &q.Paging)
}

// Revisions returns every revision of the workloads that the query chooses.
func (c *Client) Revisions(ctx context.Context, q api.Query) ([]api.RevisionView, error) {
	return collect[api.RevisionView](ctx, c, api.QueryRevisions, &q, &q.Paging)
}

// Runs returns every run of the tasks that the query chooses.
func (c *Client) Runs(ctx context.Context, q api.Query) ([]api.RunView, error) {
	return collect[api.RunView](ctx, c, api.QueryRuns, &q, &q.Paging)
}

// Maintenances returns every maintenance that the query chooses.
func (c *Client) Maintenances(ctx context.Context, q api.Query) ([]api.MaintenanceView, error) {
	return collect[api.MaintenanceView](ctx, c, api.QueryMaintenances, &q, &q.Paging)
}

// Lose tells what would have no room if hosts were lost. It changes nothing.
func (c *Client) Lose(ctx context.Context, q api.LoseQuery) ([]api.Loss, error) {
	if err := c.needServer(); err != nil {
		return nil, err
	}
	return collect[api.Loss](ctx, c, api.QueryLose, &q, &q.Paging)
}

// Fit tells how many more replicas of some workloads would be placed. It changes nothing.
func (c *Client) Fit(ctx context.Context, q api.FitQuery) ([]api.Fit, error) {
	if err := c.needServer(); err != nil {
		return nil, err
	}
	return collect[api.Fit](ctx, c, api.QueryFit, &q, &q.Paging)
}

// Summary counts the fleet, and says how the brake stands.
func (c *Client) Summary(ctx context.Context, q api.SummaryQuery) (api.Summary, error) {
	return ask[api.Summary](ctx, c, api.QuerySummary, q)
}

// Diff returns all that differs between two moments.
func (c *Client) Diff(ctx context.Context, q api.DiffQuery) ([]api.Difference, error) {
	return collect[api.Difference](ctx, c, api.QueryDiff, &q, &q.Paging)
}

// Why tells how a replica, a workload or a host came to be as it is. events.Decode reads its chain.
func (c *Client) Why(ctx context.Context, q api.WhyQuery) (api.Why, error) {
	return ask[api.Why](ctx, c, api.QueryWhy, q)
}

// Progress says what the scheduler and the agents can still do, and what is left on the named hosts.
// It is refused while the log is full.
func (c *Client) Progress(ctx context.Context, hosts ...string) (api.Progress, error) {
	return ask[api.Progress](ctx, c, api.QueryProgress, api.Query{Names: hosts})
}

// Status says how the control plane itself stands.
func (c *Client) Status(ctx context.Context) (api.PlaneStatus, error) {
	return ask[api.PlaneStatus](ctx, c, api.QueryStatus, struct{}{})
}

// Head says where the log ends, and whether it is full.
func (c *Client) Head(ctx context.Context) (api.Head, error) {
	return ask[api.Head](ctx, c, api.QueryHead, struct{}{})
}

// collect reads every page of a list. paging points into the query.
func collect[T any](ctx context.Context, c *Client, name string, query any, paging *api.Paging) ([]T, error) {
	// The pages are joined once at the end, since a list that grew with each would be copied many times.
	var pages [][]T
	for {
		page, err := ask[api.Page[T]](ctx, c, name, query)
		if err != nil {
			return nil, err
		}

		pages = append(pages, page.Items)
		paging.After = page.Next
		if page.Next == "" {
			break
		}
	}

	items := slices.Concat(pages...)
	if items == nil {
		return []T{}, nil // An empty list shows as [] in JSON, not as null.
	}
	return items, nil
}
