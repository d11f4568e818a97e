export interface Knowledge {
  name: string;
}
