from terret.runs.steering import Steering as Steering
