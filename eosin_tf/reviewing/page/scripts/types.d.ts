// Positions are in the image's own pixels.
type Position = number[];
type Polygons = Position[][][];

// The log, as result/decisions.py defines it.
type CellVerdict = { at: Position; verdict: string; outline: Position[] | null; as_shown: boolean };
type AreaVerdict = { verdict: string; polygons: Polygons; centre: Position | null };
type Action = {
  id: string;
  time: string;
  reader: string;
  cells: CellVerdict[];
  areas: AreaVerdict[];
  undoes: string | null;
  model?: string;
  reading?: "open" | "blind" | "final";
  concludes?: number | null;
};

// The count, as app/answers.py defines it.
type Estimate = { count: number; interval: number[] };
type FieldCount = { centre: Position; rows: number[]; estimate: Estimate | null };
type Question = { actions: Action[]; centres: Position[] };
type Answer = {
  peak: Estimate | null;
  thresholds: Record<number, { chance: number | null; settled: "high" | "low" | null }>;
  most_accepted: number;
  accepted_in_each: number;
  unread_peak: Position | null;
  fields: FieldCount[];
  verdicts: Record<number, CellVerdict>;
  counts: boolean[];
  excluded: boolean[];
  confirmed: boolean[];
};
