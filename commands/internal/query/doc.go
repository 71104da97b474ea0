// Package query is what the families that read many members share: filters, joins, phases, paging, scans and the
// layout of rows.
package query
