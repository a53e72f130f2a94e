// Positions are in the image's own pixels.
type Position = number[];
type Polygons = Position[][][];

// The log, as result/decisions.py defines it.
type CellVerdict = { at: Position; verdict: string; outline: Position[] | null };
type AreaVerdict = { verdict: string; polygons: Polygons; centre: Position | null };
type Action = {
  id: string;
  time: string;
  reader: string;
  cells: CellVerdict[];
  areas: AreaVerdict[];
  undoes: string | null;
};

// The count, as app/answers.py defines it.
type Estimate = { count: number; interval: number[] };
type FieldCount = Estimate & { centre: Position; rows: number[] };
type Question = { actions: Action[]; centres: Position[] };
type Answer = {
  peak: Estimate | null;
  thresholds: Record<number, { chance: number; settled: "high" | "low" | null }>;
  most_accepted: number;
  fields: FieldCount[];
  verdicts: Record<number, CellVerdict>;
  counts: boolean[];
  excluded: boolean[];
};
