package web

import "strconv"

// A world is the entities nearest to a place in a grid. A 3D grid is seen from above, around height 0.
type world struct {
	CellSize float64 `json:"cellSize"`
	Total    int64   `json:"total"`
	Members  []point `json:"members"`
}

func gridWorld(r *request) world {
	info := fieldsOf(r.do("GRID.INFO", r.key()))
	query := []string{"GRID.VIEW", r.key(), "FROMPOS", spell(r.number("x")), spell(r.number("y"))}
	if info["dim"].Int == 3 {
		query = append(query, "0")
	}
	query = append(query, "RADIUS", spell(r.number("radius")), "COUNT", strconv.Itoa(maxMembers), "WITHCOORD")
	return world{CellSize: numberOf(info["size"]), Total: info["entities"].Int, Members: pointsOf(r.do(query...))}
}

// gridView returns what one entity sees, itself included.
func gridView(r *request) []point {
	const maxSeen = "200"
	return pointsOf(r.do("GRID.VIEW", r.key(), "FROMMEMBER", r.query.Get("entity"), "COUNT", maxSeen, "WITHSELF",
		"WITHDIST", "WITHCOORD", "WITHFIELDS"))
}
